; verdict: not proved
; reversed: proved
; Two loads are two readings of the caller's memory.
define <2 x i8> @src(ptr %p) {
  %r = load <2 x i8>, ptr %p, align 1
  ret <2 x i8> %r
}

define <2 x i8> @tgt(ptr %p) {
  %q = getelementptr i8, ptr %p, i64 1
  %a = load i8, ptr %p
  %b = load i8, ptr %q
  %half = insertelement <2 x i8> poison, i8 %a, i32 0
  %r = insertelement <2 x i8> %half, i8 %b, i32 1
  ret <2 x i8> %r
}
