; verdict: not proved
define void @f(ptr %p, ptr %q) {
  load i8, ptr %p
  call void @free(ptr %q)
  ret void
}

declare void @free(ptr)
