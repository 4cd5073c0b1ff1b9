; verdict: not proved
; reversed: proved
; The object may have yet to grow, or the pointer may have inrange.
declare void @use(ptr) memory(none) willreturn nounwind

define void @src(ptr noundef %p) {
  %first = load i8, ptr %p
  %far = getelementptr inbounds i8, ptr %p, i64 16
  call void @use(ptr noundef %far)
  ret void
}

define void @tgt(ptr noundef %p) {
  %first = load i8, ptr %p
  %far = getelementptr inbounds i8, ptr %p, i64 16
  call void @use(ptr noundef %far)
  %q = getelementptr i8, ptr %p, i64 8
  %v = load i8, ptr %q
  ret void
}
