define internal range(i4 1, 0) i4 @helper(i4 %x) {
  ret i4 %x
}

define i4 @f(i4 %x) {
  %r = call range(i4 0, 2) i4 @helper(i4 %x)
  ret i4 %r
}
