; verdict: proved
; reversed: refuted
define <2 x i8> @src() {
  ret <2 x i8> <i8 1, i8 poison>
}

define <2 x i8> @tgt() {
  ret <2 x i8> <i8 1, i8 2>
}
