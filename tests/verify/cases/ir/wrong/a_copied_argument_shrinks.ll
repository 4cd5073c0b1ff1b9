; verdict: not proved
define i64 @src(ptr byval(i64) align 8 %p) {
  %r = load i64, ptr %p
  ret i64 %r
}

define i64 @tgt(ptr byval(i8) align 8 %p) {
  %r = load i64, ptr %p
  ret i64 %r
}
