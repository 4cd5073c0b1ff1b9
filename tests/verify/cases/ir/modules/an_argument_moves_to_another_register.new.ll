define void @f(ptr %p) {
  call void @show(ptr %p)
  ret void
}

declare void @show(ptr)
