; verdict: not refuted
; A compiler may drop a new-expression with its delete.

declare noalias nonnull ptr @_Znwm(i64) nobuiltin
declare void @_ZdlPv(ptr) nobuiltin

define i32 @src(i32 %x) {
  %p = call ptr @_Znwm(i64 4) builtin
  store i32 %x, ptr %p
  %v = load i32, ptr %p
  call void @_ZdlPv(ptr %p) builtin
  ret i32 %v
}

define i32 @tgt(i32 %x) {
  ret i32 %x
}
