; verdict: refuted
; The model gives what a call writes.

declare void @g(ptr)

define i32 @src() {
  %p = alloca i32
  store i32 0, ptr %p
  call void @g(ptr %p)
  %v = load i32, ptr %p
  %m = mul i32 %v, 3
  %rare = icmp eq i32 %m, 370370367
  %r = zext i1 %rare to i32
  ret i32 %r
}

define i32 @tgt() {
  %p = alloca i32
  store i32 0, ptr %p
  call void @g(ptr %p)
  ret i32 0
}
