define i8 @f() {
  %p = alloca i8
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 1, i1 0), !tbaa !5
  %x = load i8, ptr %p, !tbaa !2
  ret i8 %x
}

!0 = !{!"r"}
!1 = !{!"a", !0, i64 0}
!2 = !{!1, !1, i64 0}
!4 = !{!"b", !0, i64 0}
!5 = !{!4, !4, i64 0}
