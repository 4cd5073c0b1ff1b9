; verdict: proved
; reversed: refuted
define i32 @src(i32 %x) {
  %r = add i32 undef, %x
  ret i32 %r
}

define i32 @tgt(i32 %x) {
  %r = mul i32 %x, 3
  ret i32 %r
}
