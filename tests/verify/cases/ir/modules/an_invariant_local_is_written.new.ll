define void @f() {
  %p = alloca i8
  store i8 1, ptr %p
  %t = call ptr @llvm.invariant.start.p0(i64 1, ptr %p)
  store i8 2, ptr %p
  ret void
}
