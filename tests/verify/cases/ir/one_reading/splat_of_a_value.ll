; verdict: proved
; A well-defined value has only one reading.
define <2 x i8> @src(i8 noundef %x) {
  %one = insertelement <2 x i8> poison, i8 %x, i32 0
  %r = shufflevector <2 x i8> %one, <2 x i8> poison, <2 x i32> zeroinitializer
  ret <2 x i8> %r
}

define <2 x i8> @tgt(i8 noundef %x) {
  %half = insertelement <2 x i8> poison, i8 %x, i32 0
  %r = insertelement <2 x i8> %half, i8 %x, i32 1
  ret <2 x i8> %r
}
