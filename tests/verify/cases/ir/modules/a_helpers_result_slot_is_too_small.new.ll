define void @f(ptr noundef %p) {
  call void @h(ptr sret(i64) %p)
  ret void
}

define internal void @h(ptr sret(i64) %p) {
  ret void
}
