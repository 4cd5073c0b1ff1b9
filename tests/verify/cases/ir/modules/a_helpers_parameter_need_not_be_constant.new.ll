define i1 @f() {
  %r = call i1 @h(i8 5)
  ret i1 %r
}

define internal i1 @h(i8 %x) noinline {
  %r = call i1 @llvm.is.constant.i8(i8 %x)
  ret i1 %r
}
