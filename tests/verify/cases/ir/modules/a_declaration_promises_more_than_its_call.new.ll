declare void @g(ptr) memory(argmem: read, inaccessiblemem: readwrite)

define void @f(ptr %p) {
  call void @g(ptr %p) memory(argmem: readwrite, inaccessiblemem: readwrite)
  ret void
}
