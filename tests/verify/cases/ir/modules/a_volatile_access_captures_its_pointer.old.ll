; verdict: not proved
define void @f(ptr %p) {
  store volatile i32 0, ptr %p
  ret void
}
