; verdict: proved
define void @f(ptr %p) {
  load i8, ptr %p
  ret void
}
