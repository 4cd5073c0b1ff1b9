define void @f(ptr %p) {
  call void @free(ptr %p) nofree
  ret void
}

declare void @free(ptr)
