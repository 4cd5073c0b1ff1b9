; verdict: not proved
; reversed: proved
declare void @g(ptr) memory(readwrite)

define void @f(ptr %p) {
  call void @g(ptr %p) memory(argmem: readwrite, inaccessiblemem: readwrite)
  ret void
}
