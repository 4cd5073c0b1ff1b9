define void @f(ptr %p) {
  call void @h(ptr sret(i8) %p, ptr %p)
  ret void
}

define void @h(ptr noalias sret(i8) %p, ptr %q) {
  store i8 1, ptr %p
  load i8, ptr %q
  ret void
}
