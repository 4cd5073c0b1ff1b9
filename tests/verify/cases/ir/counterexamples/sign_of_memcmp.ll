; verdict: refuted
; Whatever its magnitude, the result is not zero.

declare i32 @memcmp(ptr, ptr, i64)
@a = constant i8 1
@b = constant i8 2

define i32 @src() {
  %r = call i32 @memcmp(ptr @a, ptr @b, i64 1)
  ret i32 %r
}

define i32 @tgt() {
  ret i32 0
}
