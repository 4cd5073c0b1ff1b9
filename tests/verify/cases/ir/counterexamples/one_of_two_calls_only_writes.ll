; verdict: not refuted
define i8 @src(ptr dereferenceable(2) %p) {
  call void @poke(ptr %p)
  %q = getelementptr i8, ptr %p, i64 1
  call void @poke(ptr %q) memory(write)
  %r = load i8, ptr %q
  ret i8 %r
}

define i8 @tgt(ptr dereferenceable(2) %p) {
  call void @poke(ptr %p)
  %q = getelementptr i8, ptr %p, i64 1
  call void @poke(ptr %q)
  %r = load i8, ptr %q
  ret i8 %r
}

declare void @poke(ptr captures(none)) nounwind willreturn memory(argmem: readwrite)
