; verdict: not proved
define i1 @f(ptr %p) {
  %x = load i8, ptr %p
  %r = trunc i8 %x to i1
  ret i1 %r
}
