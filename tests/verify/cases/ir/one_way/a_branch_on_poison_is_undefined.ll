; verdict: proved
; reversed: refuted
define void @src(i1 %c) {
  br i1 %c, label %a, label %a
a:
  ret void
}

define void @tgt(i1 %c) {
  ret void
}
