; verdict: not proved
define void @f() {
  call void @v()
  ret void
}

declare void @v()
