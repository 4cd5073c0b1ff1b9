declare noalias noundef ptr @realloc(ptr captures(none), i64) nounwind willreturn memory(argmem: readwrite, inaccessiblemem: readwrite)
define i32 @f(ptr %p, i32 noundef %k) {
  %q = alloca i32
  store ptr %q, ptr %p
  %r = call ptr @realloc(ptr %p, i64 16)
  %x = load ptr, ptr %r
  store i32 1, ptr %q
  %m = mul i32 %k, 7919
  %c = icmp eq i32 %m, 918273645
  %w = select i1 %c, i32 2, i32 1
  store i32 %w, ptr %x
  %v = load i32, ptr %q
  ret i32 1
}
