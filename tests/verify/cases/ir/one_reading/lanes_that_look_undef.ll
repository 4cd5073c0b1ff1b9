; verdict: not proved
; Each lane may be anything, but the two are equal.
define <2 x i8> @src() {
  %w = zext i8 undef to i16
  %d = mul i16 %w, 257
  %r = bitcast i16 %d to <2 x i8>
  ret <2 x i8> %r
}

define <2 x i8> @tgt() {
  ret <2 x i8> <i8 0, i8 1>
}
