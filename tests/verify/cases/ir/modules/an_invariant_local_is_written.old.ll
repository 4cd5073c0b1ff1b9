; verdict: not proved
define void @f() {
  %p = alloca i8
  store i8 1, ptr %p
  %t = call ptr @llvm.invariant.start.p0(i64 1, ptr %p)
  ret void
}
