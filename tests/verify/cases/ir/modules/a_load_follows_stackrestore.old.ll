; verdict: not proved
define void @f(i64 %n) {
  %top = call ptr @llvm.stacksave.p0()
  %a = alloca i8, i64 %n
  store i8 0, ptr %a
  call void @llvm.stackrestore.p0(ptr %top)
  ret void
}
