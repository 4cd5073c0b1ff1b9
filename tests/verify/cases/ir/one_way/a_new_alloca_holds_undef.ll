; verdict: proved
; reversed: refuted
define i8 @src() {
  ret i8 poison
}

define i8 @tgt() {
  %p = alloca i8
  %r = load i8, ptr %p
  ret i8 %r
}
