; verdict: not proved
define i8 @src(ptr %p, i8 %x) {
  store i8 %x, ptr %p, !tbaa !0
  store i8 1, ptr %p, !tbaa !3
  ret i8 %x
}

define i8 @tgt(ptr %p, i8 %x) {
  store i8 %x, ptr %p, !tbaa !0
  %v = load i8, ptr %p, !tbaa !3
  store i8 1, ptr %p, !tbaa !3
  ret i8 %v
}

!0 = !{!1, !1, i64 0}
!1 = !{!"float", !2, i64 0}
!2 = !{!"root"}
!3 = !{!4, !4, i64 0}
!4 = !{!"int", !2, i64 0}
