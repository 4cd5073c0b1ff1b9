; verdict: not proved
define i8 @f(i8 %x) {
  %r = add nsw i8 %x, 1
  ret i8 %r
}
