define void @f(ptr %p) {
  call void @h(ptr %p)
  ret void
}

define void @h(ptr %p) memory(read) {
  store i8 0, ptr %p
  ret void
}
