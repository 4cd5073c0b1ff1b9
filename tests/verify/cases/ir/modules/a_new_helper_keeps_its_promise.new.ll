define void @f(ptr %p) {
  call void @h(ptr %p)
  ret void
}

define void @h(ptr readonly %p) memory(argmem: read) {
  load i8, ptr %p
  ret void
}
