define void @f(ptr dead_on_return %p) {
  ret void
}
