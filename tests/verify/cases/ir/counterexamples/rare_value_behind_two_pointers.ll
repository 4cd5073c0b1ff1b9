; verdict: refuted
; The model gives linked objects and their bytes.

define i32 @src(ptr %p) {
  %q = load ptr, ptr %p
  %v = load i32, ptr %q
  %m = mul i32 %v, 3
  %rare = icmp eq i32 %m, 370370367
  %r = zext i1 %rare to i32
  ret i32 %r
}

define i32 @tgt(ptr %p) {
  ret i32 0
}
