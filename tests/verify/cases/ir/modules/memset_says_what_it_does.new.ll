define void @f(ptr %p) {
  call void @llvm.memset(ptr writeonly captures(none) %p, i8 0, i64 4, i1 false) nounwind
  ret void
}
