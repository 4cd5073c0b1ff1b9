define i8 @f() {
  %s = call ptr @llvm.stacksave.p0()
  %a = alloca i8
  call void @llvm.stackrestore.p0(ptr %s)
  store i8 1, ptr %a
  %r = load i8, ptr %a
  ret i8 %r
}
