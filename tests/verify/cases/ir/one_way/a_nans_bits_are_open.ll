; verdict: proved
; reversed: refuted
define float @src(float noundef %x) {
  %r = fmul float %x, 1.0
  ret float %r
}

define float @tgt(float noundef %x) {
  ret float %x
}
