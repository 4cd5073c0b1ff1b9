; verdict: not refuted
; A speculatable call has no effects, even without a memory attribute.

declare i32 @g(i32) speculatable

define i32 @src(i1 noundef %c, i32 noundef %x) {
  br i1 %c, label %call, label %skip
call:
  %v = call i32 @g(i32 %x)
  ret i32 %v
skip:
  ret i32 0
}

define i32 @tgt(i1 noundef %c, i32 noundef %x) {
  %v = call i32 @g(i32 %x)
  %r = select i1 %c, i32 %v, i32 0
  ret i32 %r
}
