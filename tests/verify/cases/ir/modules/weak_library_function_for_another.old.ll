; verdict: not proved
define i1 @f(ptr %p, ptr %q, i64 %n) {
  %r = call i32 @memcmp(ptr %p, ptr %q, i64 %n)
  %c = icmp eq i32 %r, 0
  ret i1 %c
}

declare i32 @memcmp(ptr, ptr, i64)
