define void @f() gc "shadow-stack" {
  call void @v()
  ret void
}

declare void @v()
