; verdict: not proved
define float @f(float noundef %x) {
  %r = call float @llvm.fabs.f32(float %x)
  ret float %r
}
