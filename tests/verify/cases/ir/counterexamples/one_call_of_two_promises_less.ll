; verdict: proved
define void @src(ptr %p) {
  call void @use(ptr %p)
  call void @use(ptr %p) memory(argmem: readwrite)
  ret void
}

define void @tgt(ptr %p) {
  call void @use(ptr %p)
  call void @use(ptr %p)
  ret void
}

declare void @use(ptr)
