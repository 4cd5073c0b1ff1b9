define i8 @f(ptr noundef %p) memory(none) {
  ret i8 0
}
