define void @f(ptr %p) {
  store volatile i32 0, ptr %p, align 16
  ret void
}
