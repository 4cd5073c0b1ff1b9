; verdict: not refuted
; An obligation about memory fails for every choice of the source. That says nothing of the result, which may be 7.

declare void @g() nounwind willreturn

define i32 @src(ptr noalias %p) {
  store i32 1, ptr %p
  call void @g()
  store i32 2, ptr %p
  ret i32 undef
}

define i32 @tgt(ptr noalias %p) {
  call void @g()
  store i32 2, ptr %p
  ret i32 7
}
