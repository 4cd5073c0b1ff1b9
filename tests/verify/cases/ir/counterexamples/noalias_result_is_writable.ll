; verdict: not refuted
; What an allocator returns may be written, though the source only reads it.

declare noalias ptr @allocate()

define i32 @src() {
  %p = call ptr @allocate()
  %v = load i32, ptr %p
  ret i32 %v
}

define i32 @tgt() {
  %p = call ptr @allocate()
  %v = load i32, ptr %p
  store i32 %v, ptr %p
  ret i32 %v
}
