define void @f(ptr %p) mustprogress {
  call void @f(ptr %p)
  ret void
}
