define void @f(ptr %p) {
  call i8 @h(i8 0) noreturn
  ret void
}

define i8 @h(i8 %x) {
  ret i8 %x
}
