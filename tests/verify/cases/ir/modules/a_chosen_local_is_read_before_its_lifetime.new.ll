define i8 @f(i1 noundef %c) {
  %a = alloca i8
  %b = alloca i8
  %s = select i1 %c, ptr %a, ptr %b
  %x = load i8, ptr %s
  call void @llvm.lifetime.start.p0(ptr %a)
  ret i8 %x
}
