define void @f(ptr %p) {
  unreachable
}
