define void @f(ptr noundef dereferenceable(8) %p) {
  call void @h(ptr sret(i64) %p)
  ret void
}

define internal void @h(ptr sret(i64) %p) {
  ret void
}
