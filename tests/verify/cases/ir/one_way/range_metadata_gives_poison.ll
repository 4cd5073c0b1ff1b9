; verdict: proved
; reversed: refuted
define i8 @src(ptr %p) {
  %r = load i8, ptr %p, !range !{i8 0, i8 2}
  ret i8 %r
}

define i8 @tgt(ptr %p) {
  %r = load i8, ptr %p
  ret i8 %r
}
