; verdict: not proved
; reversed: proved
; A copy keeps the bytes of a reading together.
define void @src(ptr noalias noundef %p, ptr noundef %s) {
  call void @llvm.memcpy(ptr %p, ptr %s, i64 2, i1 false)
  ret void
}

define void @tgt(ptr noalias noundef %p, ptr noundef %s) {
  %q = getelementptr i8, ptr %p, i64 1
  %t = getelementptr i8, ptr %s, i64 1
  call void @llvm.memcpy(ptr %p, ptr %s, i64 1, i1 false)
  call void @llvm.memcpy(ptr %q, ptr %t, i64 1, i1 false)
  ret void
}
