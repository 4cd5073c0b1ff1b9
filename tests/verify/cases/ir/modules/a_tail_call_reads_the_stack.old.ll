; verdict: not proved
define void @f(ptr %p) {
  ret void
}

define void @h(ptr %p) {
  load i8, ptr %p
  ret void
}
