define void @f(ptr %p) {
  call void @w(ptr %p)
  ret void
}

declare !callback !0 void @w(ptr)
!0 = !{!1}
!1 = !{i64 0, i1 false}
