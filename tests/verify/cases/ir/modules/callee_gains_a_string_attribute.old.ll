; verdict: not proved
define void @f() {
  call void @w()
  ret void
}

declare void @w()
