; verdict: not proved
define i1 @f(float %x) {
  %r = fcmp uno float %x, %x
  ret i1 %r
}
