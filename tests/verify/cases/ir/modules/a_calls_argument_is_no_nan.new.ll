define float @f(float %x) {
  %r = call nnan float @llvm.pow(float %x, float 0.0)
  ret float %r
}
