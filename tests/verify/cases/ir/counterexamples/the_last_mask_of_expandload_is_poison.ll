; verdict: proved
define i8 @src(ptr dereferenceable(2) %p) {
  %v = call <2 x i8> @llvm.masked.expandload.v2i8(ptr %p, <2 x i1> <i1 true, i1 false>, <2 x i8> zeroinitializer)
  %r = extractelement <2 x i8> %v, i32 0
  ret i8 %r
}

define i8 @tgt(ptr dereferenceable(2) %p) {
  %v = call <2 x i8> @llvm.masked.expandload.v2i8(ptr %p, <2 x i1> <i1 true, i1 poison>, <2 x i8> zeroinitializer)
  %r = extractelement <2 x i8> %v, i32 0
  ret i8 %r
}
