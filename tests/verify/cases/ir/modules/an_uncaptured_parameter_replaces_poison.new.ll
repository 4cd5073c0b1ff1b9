declare void @g(ptr)

define void @f(ptr captures(none) %p) {
  call void @g(ptr %p)
  ret void
}
