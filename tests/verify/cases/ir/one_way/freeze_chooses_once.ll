; verdict: proved
; reversed: refuted
define i8 @src() {
  ret i8 undef
}

define i8 @tgt() {
  %r = freeze i8 undef
  ret i8 %r
}
