; verdict: not proved
define i1 @f() {
  %r = call i1 @llvm.is.constant.p0(ptr @G)
  ret i1 %r
}

@G = global i8 0
