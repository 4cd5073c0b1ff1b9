; verdict: refuted
define float @f(float %x) {
  %r = call float @llvm.canonicalize(float %x)
  ret float %r
}
