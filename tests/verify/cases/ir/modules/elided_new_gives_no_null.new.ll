define i1 @f(i64 noundef %n) {
  %r = icmp slt i64 %n, 0
  ret i1 %r
}

declare noalias nonnull ptr @_Znwm(i64) nobuiltin
declare void @_ZdlPv(ptr) nobuiltin nounwind
