define void @f() {
  call void @v(), !callees !0
  ret void
}

!0 = !{ptr @w}
declare void @w()
declare void @v()
