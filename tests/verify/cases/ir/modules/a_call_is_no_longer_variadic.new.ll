define void @f(ptr %p) {
  call void (i8, double) %p(i8 0, double 0.0)
  ret void
}
