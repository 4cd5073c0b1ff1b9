; verdict: not proved
define void @f() {
  call void @v()
  ret void
}

!0 = !{ptr @w}
declare void @w()
declare void @v()
