; verdict: not proved
define void @f(ptr %p) {
  store volatile i32 0, ptr %p
  call void @free(ptr %p)
  ret void
}

declare void @free(ptr)
