define void @f(ptr captures(none) %p) {
  store volatile i32 0, ptr %p
  ret void
}
