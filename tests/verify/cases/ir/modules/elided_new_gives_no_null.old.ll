; verdict: not proved
define i1 @f(i64 noundef %n) {
  %p = call ptr @_Znwm(i64 %n) builtin
  store i8 0, ptr %p
  call void @_ZdlPv(ptr %p) builtin
  ret i1 false
}

declare noalias nonnull ptr @_Znwm(i64) nobuiltin
declare void @_ZdlPv(ptr) nobuiltin nounwind
