; verdict: unknown
define i32 @src(ptr %p) {
  %r = load i32, ptr %p
  ret i32 %r
}

define i32 @tgt(ptr %p) {
  %r = load i32, ptr %p, !tbaa !3
  ret i32 %r
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!3 = !{!1, !1, i64 0}
