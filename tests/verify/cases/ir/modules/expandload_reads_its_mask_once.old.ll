; verdict: not proved
define <2 x i8> @f(ptr noundef %p) {
  store <2 x i8> <i8 1, i8 2>, ptr %p, align 1
  %r = call <2 x i8> @llvm.masked.expandload.v2i8(ptr %p, <2 x i1> <i1 undef, i1 true>, <2 x i8> zeroinitializer)
  ret <2 x i8> %r
}
