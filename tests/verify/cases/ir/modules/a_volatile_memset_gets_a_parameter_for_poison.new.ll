define void @f(ptr noundef captures(none) %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 0, i1 true)
  ret void
}
