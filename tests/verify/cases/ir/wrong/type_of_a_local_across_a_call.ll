; verdict: not proved
; The target reads an int as a float.
declare void @use()
declare void @keep(ptr)
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}

define float @src() {
  %p = alloca i32
  store i32 0, ptr %p, !tbaa !3
  store float 0.0, ptr %p, !tbaa !4
  call void @use()
  %r = load float, ptr %p, !tbaa !4
  call void @keep(ptr %p)
  ret float %r
}

define float @tgt() {
  %p = alloca i32
  store i32 0, ptr %p, !tbaa !3
  call void @use()
  %r = load float, ptr %p, !tbaa !4
  call void @keep(ptr %p)
  ret float %r
}
