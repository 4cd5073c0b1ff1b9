; verdict: not proved
; So does a vector.
define void @src(ptr noalias noundef %p, ptr noundef %s) {
  %v = load <2 x i8>, ptr %s, align 1
  store <2 x i8> %v, ptr %p, align 1
  ret void
}

define void @tgt(ptr noalias noundef %p, ptr noundef %s) {
  %q = getelementptr i8, ptr %p, i64 1
  %t = getelementptr i8, ptr %s, i64 1
  call void @llvm.memcpy(ptr %p, ptr %s, i64 1, i1 false)
  call void @llvm.memcpy(ptr %q, ptr %t, i64 1, i1 false)
  ret void
}
