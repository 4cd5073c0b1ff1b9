define void @f(ptr %p) {
  call void @free(ptr %p), !tbaa !2
  ret void
}

!0 = !{!"r"}
!1 = !{!"a", !0, i64 0}
!2 = !{!1, !1, i64 0}
!4 = !{!"b", !0, i64 0}
!5 = !{!4, !4, i64 0}
declare void @free(ptr)
