define i8 @f() {
  %a = alloca i8, i32 3
  call void @show(ptr %a)
  %v = load i16, ptr %a, align 1
  %c = icmp eq i16 %v, 1
  call void @llvm.assume(i1 %c)
  ret i8 1
}

declare void @show(ptr)
