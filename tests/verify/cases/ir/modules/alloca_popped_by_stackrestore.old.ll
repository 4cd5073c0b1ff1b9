; verdict: not proved
define i8 @f() {
  %a = alloca i8
  %s = call ptr @llvm.stacksave.p0()
  call void @llvm.stackrestore.p0(ptr %s)
  store i8 1, ptr %a
  %r = load i8, ptr %a
  ret i8 %r
}
