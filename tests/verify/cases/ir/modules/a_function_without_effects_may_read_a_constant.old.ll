; verdict: not proved
define i8 @f(ptr noundef %p) memory(none) {
  %x = load i8, ptr %p
  ret i8 %x
}
