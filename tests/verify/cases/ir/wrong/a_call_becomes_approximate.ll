; verdict: not proved
define float @src(float %x) {
  %r = call float @llvm.sin(float %x)
  ret float %r
}

define float @tgt(float %x) {
  %r = call afn float @llvm.sin(float %x)
  ret float %r
}
