; verdict: not refuted
; The callee is never given %p, so it cannot see the first store.

declare void @g() nounwind willreturn

define void @src(ptr noalias %p) {
  store i32 1, ptr %p
  call void @g()
  store i32 2, ptr %p
  ret void
}

define void @tgt(ptr noalias %p) {
  call void @g()
  store i32 2, ptr %p
  ret void
}
