define i1 @f(float %x) "no-nans-fp-math"="true" {
  %r = fcmp uno float %x, %x
  ret i1 %r
}
