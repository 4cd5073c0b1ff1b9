define void @f(ptr readonly %p) {
  store volatile i32 0, ptr %p
  ret void
}
