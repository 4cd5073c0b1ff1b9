define void @f(ptr %p) {
  call fastcc i8 @h(i8 0)
  ret void
}

define i8 @h(i8 %x) {
  ret i8 %x
}
