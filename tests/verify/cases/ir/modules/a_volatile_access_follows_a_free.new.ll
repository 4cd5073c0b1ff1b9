define void @f(ptr %p) {
  call void @free(ptr %p)
  store volatile i32 0, ptr %p
  ret void
}

declare void @free(ptr)
