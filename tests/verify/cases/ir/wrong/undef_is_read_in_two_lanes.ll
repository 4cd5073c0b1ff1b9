; verdict: not proved
define i8 @src(i8 %x) {
  %r = and i8 %x, 0
  ret i8 %r
}

define i8 @tgt(i8 %x) {
  %a = insertelement <2 x i8> poison, i8 %x, i32 0
  %b = insertelement <2 x i8> %a, i8 %x, i32 1
  %r = call i8 @llvm.vector.reduce.xor(<2 x i8> %b)
  ret i8 %r
}
