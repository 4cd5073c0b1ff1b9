; verdict: refuted
; The model gives what a call returns.

declare i32 @g()

define i32 @src() {
  %v = call i32 @g()
  %m = mul i32 %v, 3
  %rare = icmp eq i32 %m, 370370367
  %r = zext i1 %rare to i32
  ret i32 %r
}

define i32 @tgt() {
  %v = call i32 @g()
  ret i32 0
}
