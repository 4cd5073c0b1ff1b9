; verdict: refuted
; Only the solver can show that no remainder of undef is 1000.

define i32 @src() {
  %r = urem i32 undef, 1000
  ret i32 %r
}

define i32 @tgt() {
  ret i32 1000
}
