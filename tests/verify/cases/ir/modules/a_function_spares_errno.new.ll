define void @f(ptr %p) memory(readwrite, errnomem: none) {
  store i32 0, ptr %p
  ret void
}
