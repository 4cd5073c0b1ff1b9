; verdict: not proved
define i1 @src(ptr noundef %p, ptr noundef %q) {
  %order = call i32 @memcmp(ptr %p, ptr %q, i64 2)
  %negated = sub nsw i32 0, %order
  %is_less = icmp sgt i32 %negated, 0
  ret i1 %is_less
}

define i1 @tgt(ptr noundef %p, ptr noundef %q) {
  %order = call i32 @memcmp(ptr %p, ptr %q, i64 2)
  ret i1 false
}

declare i32 @memcmp(ptr, ptr, i64)
