define void @f(ptr %p) {
  call void @g() nocreateundeforpoison, !tbaa !2
  ret void
}

declare void @g()
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!1, !1, i64 0}
