; verdict: not proved
define i64 @src(i64 noundef %x) {
  %a = alloca i64
  %b = alloca i64
  store i64 %x, ptr %a
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 8, i1 false), !tbaa.struct !3
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 8, i1 false)
  %r = load i64, ptr %b
  ret i64 %r
}

define i64 @tgt(i64 noundef %x) {
  %a = alloca i64
  %b = alloca i64
  store i64 %x, ptr %a
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 8, i1 false), !tbaa.struct !3
  %r = load i64, ptr %b
  ret i64 %r
}

!0 = !{!"root"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!1, !1, i64 0}
!3 = !{i64 0, i64 1, !2, i64 4, i64 4, !2}
