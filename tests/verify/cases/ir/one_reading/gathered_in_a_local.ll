; verdict: not proved
; One load does not put the readings together again.
define <2 x i8> @src(ptr noundef %s) {
  %r = load <2 x i8>, ptr %s, align 1
  ret <2 x i8> %r
}

define <2 x i8> @tgt(ptr noundef %s) {
  %p = alloca i16
  %q = getelementptr i8, ptr %p, i64 1
  %t = getelementptr i8, ptr %s, i64 1
  call void @llvm.memcpy(ptr %p, ptr %s, i64 1, i1 false)
  call void @llvm.memcpy(ptr %q, ptr %t, i64 1, i1 false)
  %r = load <2 x i8>, ptr %p, align 1
  ret <2 x i8> %r
}
