; verdict: refuted
; Random testing does not find the one argument.

define i32 @src(i32 %v) {
  %m = mul i32 %v, 3
  %rare = icmp eq i32 %m, 370370367
  %r = zext i1 %rare to i32
  ret i32 %r
}

define i32 @tgt(i32 %v) {
  ret i32 0
}
