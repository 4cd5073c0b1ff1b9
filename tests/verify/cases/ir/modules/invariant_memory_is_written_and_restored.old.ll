; verdict: not proved
define void @f(ptr noundef %p) {
  store i8 1, ptr %p
  %t = call ptr @llvm.invariant.start.p0(i64 1, ptr %p)
  ret void
}
