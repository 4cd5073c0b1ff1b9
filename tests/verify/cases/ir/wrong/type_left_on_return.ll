; verdict: not proved
; The caller may read a float.
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}

define void @src(ptr noundef %p) {
  store i32 0, ptr %p, !tbaa !3
  store float 0.0, ptr %p, !tbaa !4
  ret void
}

define void @tgt(ptr noundef %p) {
  store i32 0, ptr %p, !tbaa !3
  ret void
}
