; verdict: not proved
define void @f(ptr %p) {
  ret void
}

define i8 @h(i8 %x) {
  ret i8 %x
}
