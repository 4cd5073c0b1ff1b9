; verdict: not proved
; reversed: proved
; Lanes of the two arms come from different uses.
define <2 x i8> @src(<2 x i8> %v, <2 x i1> noundef %c) {
  %z = zext <2 x i1> %c to <2 x i8>
  %r = add <2 x i8> %v, %z
  ret <2 x i8> %r
}

define <2 x i8> @tgt(<2 x i8> %v, <2 x i1> noundef %c) {
  %n = add <2 x i8> %v, splat (i8 1)
  %r = select <2 x i1> %c, <2 x i8> %n, <2 x i8> %v
  ret <2 x i8> %r
}
