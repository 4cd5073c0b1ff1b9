; verdict: not proved
; The result is one of the two operands.
define <2 x i8> @src() {
  %r = select i1 undef, <2 x i8> splat (i8 1), <2 x i8> splat (i8 2)
  ret <2 x i8> %r
}

define <2 x i8> @tgt() {
  %r = select <2 x i1> undef, <2 x i8> splat (i8 1), <2 x i8> splat (i8 2)
  ret <2 x i8> %r
}
