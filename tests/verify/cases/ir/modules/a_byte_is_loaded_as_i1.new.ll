define i1 @f(ptr %p) {
  %r = load i1, ptr %p
  ret i1 %r
}
