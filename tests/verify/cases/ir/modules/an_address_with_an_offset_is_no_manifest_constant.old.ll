; verdict: not proved
define i1 @f(ptr %p) {
  %r = call i1 @llvm.is.constant.p0(ptr getelementptr (i8, ptr @G, i64 1))
  ret i1 %r
}

@G = global i8 0
