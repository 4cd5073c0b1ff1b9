define void @f(ptr %p) {
  call void @llvm.memset(ptr readonly %p, i8 0, i64 4, i1 false)
  ret void
}
