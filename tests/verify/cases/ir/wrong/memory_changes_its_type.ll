; verdict: not proved
define void @src(ptr %p) {
  store i32 1, ptr %p, !tbaa !3
  store i32 2, ptr %p, !tbaa !4
  ret void
}

define void @tgt(ptr %p) {
  store i32 1, ptr %p, !tbaa !3
  store i32 3, ptr %p, !tbaa !4
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
