; verdict: not proved
define void @f(ptr %p) {
  call void @free(ptr %p)
  ret void
}

declare void @free(ptr)
