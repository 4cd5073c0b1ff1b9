define i8 @f() {
  %a = alloca i8
  store i8 1, ptr %a
  %i = ptrtoaddr ptr %a to i64
  call void @ui(i64 %i)
  %r = load i8, ptr %a
  ret i8 %r
}

declare void @ui(i64)
