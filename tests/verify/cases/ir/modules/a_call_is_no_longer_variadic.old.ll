; verdict: not proved
define void @f(ptr %p) {
  call void (i8, ...) %p(i8 0, double 0.0)
  ret void
}
