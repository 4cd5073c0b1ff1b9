define i8 @f(i8 %v) {
  %p = alloca i8
  %q = alloca i8
  store i8 1, ptr %q
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 1, i1 0), !tbaa.struct !6
  %x = load i8, ptr %p, !tbaa !2
  ret i8 %x
}

!0 = !{!"r"}
!1 = !{!"a", !0, i64 0}
!2 = !{!1, !1, i64 0}
!4 = !{!"b", !0, i64 0}
!5 = !{!4, !4, i64 0}
!6 = !{i64 0, i64 1, !5}
