; verdict: proved
declare float @measure(float)

define float @src() {
  %r = call nnan float @measure(float 0x7FF8000000000000)
  ret float %r
}

define float @tgt() {
  %r = call float @measure(float 0x7FF8000000000000)
  ret float 1.0
}
