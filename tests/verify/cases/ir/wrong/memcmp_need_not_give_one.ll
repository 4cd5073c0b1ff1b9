; verdict: refuted
define i1 @src(ptr noundef %p) {
  %order = call i32 @memcmp(ptr %p, ptr @text, i64 2)
  %r = icmp eq i32 %order, 1
  ret i1 %r
}

define i1 @tgt(ptr noundef %p) {
  %order = call i32 @memcmp(ptr %p, ptr @text, i64 2)
  %r = icmp sgt i32 %order, 0
  ret i1 %r
}

@text = private constant [2 x i8] c"ab"

declare i32 @memcmp(ptr, ptr, i64)
