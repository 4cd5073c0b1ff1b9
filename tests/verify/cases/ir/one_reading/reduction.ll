; verdict: not proved
; reversed: proved
; The caller's lanes may always be equal.
define i8 @src(<2 x i8> %v) {
  %r = call i8 @llvm.vector.reduce.xor(<2 x i8> %v)
  ret i8 %r
}

define i8 @tgt(<2 x i8> %v) {
  %a = extractelement <2 x i8> %v, i32 0
  %b = extractelement <2 x i8> %v, i32 1
  %r = xor i8 %a, %b
  ret i8 %r
}
