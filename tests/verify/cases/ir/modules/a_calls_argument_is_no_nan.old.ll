; verdict: not proved
define float @f(float %x) {
  %r = call nofpclass(nan) float @llvm.pow(float %x, float 0.0)
  ret float %r
}
