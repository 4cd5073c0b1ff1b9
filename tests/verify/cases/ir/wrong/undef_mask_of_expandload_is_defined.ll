; verdict: not proved
define i32 @src() {
  %p = alloca <2 x i32>
  %r = call <2 x i32> @llvm.masked.expandload.v2i32(ptr %p, <2 x i1> <i1 undef, i1 true>, <2 x i32> zeroinitializer)
  ret i32 1
}

define i32 @tgt() {
  ret i32 2
}
