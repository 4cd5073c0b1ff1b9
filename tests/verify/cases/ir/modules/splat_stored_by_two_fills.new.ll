define void @f(i8 %u, ptr noundef %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 %u, i64 1, i1 false)
  %b = getelementptr i8, ptr %p, i8 1
  call void @llvm.memset.p0.i64(ptr %b, i8 %u, i64 1, i1 false)
  ret void
}
