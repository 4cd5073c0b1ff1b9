; verdict: proved
; reversed: refuted
define void @src(ptr %p, ptr %q) {
  call void @llvm.memcpy(ptr %p, ptr %q, i64 4, i1 false)
  ret void
}

define void @tgt(ptr %p, ptr %q) {
  call void @llvm.memmove(ptr %p, ptr %q, i64 4, i1 false)
  ret void
}
