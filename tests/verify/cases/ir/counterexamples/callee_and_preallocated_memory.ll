; verdict: not refuted
; The callee is never given %p, and the caller does not see it afterwards.

declare void @g() nounwind willreturn

define void @src(ptr preallocated(i32) %p) {
  store i32 1, ptr %p
  call void @g()
  store i32 2, ptr %p
  ret void
}

define void @tgt(ptr preallocated(i32) %p) {
  call void @g()
  store i32 2, ptr %p
  ret void
}
