define float @f(float noundef %x) {
  %r = call float @fabsf(float %x)
  ret float %r
}

declare extern_weak float @fabsf(float)
