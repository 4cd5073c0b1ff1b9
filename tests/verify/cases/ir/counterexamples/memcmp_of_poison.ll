; verdict: not refuted
define i1 @src(ptr noundef %p, ptr noundef %q) {
  %a = load i8, ptr %p
  %b = load i8, ptr %q
  %r = icmp ugt i8 %a, %b
  ret i1 %r
}

define i1 @tgt(ptr noundef %p, ptr noundef %q) {
  %order = call i32 @memcmp(ptr %p, ptr %q, i64 1)
  %r = icmp sgt i32 %order, 0
  ret i1 %r
}

declare i32 @memcmp(ptr, ptr, i64)
