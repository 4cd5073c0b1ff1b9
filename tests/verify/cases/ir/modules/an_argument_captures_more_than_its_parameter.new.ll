define void @f(ptr captures(none) %p) {
  call void @use(ptr captures(address) %p)
  ret void
}

declare void @use(ptr)
