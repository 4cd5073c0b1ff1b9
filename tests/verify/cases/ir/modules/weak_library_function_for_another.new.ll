define i1 @f(ptr %p, ptr %q, i64 %n) {
  %r = call i32 @bcmp(ptr %p, ptr %q, i64 %n)
  %c = icmp eq i32 %r, 0
  ret i1 %c
}

declare extern_weak i32 @bcmp(ptr, ptr, i64)
