define void @f(ptr noundef dereferenceable(9) %p) {
  call void @h(ptr byval(i8) %p)
  ret void
}

define internal void @h(ptr byval(i8) dereferenceable(9) %p) {
  ret void
}
