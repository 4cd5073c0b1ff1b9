define void @f(ptr noundef %p) {
  store i8 1, ptr %p
  %t = call ptr @llvm.invariant.start.p0(i64 1, ptr %p)
  %t1 = alloca i8
  call void @llvm.memcpy.p0.p0.i64(ptr %t1, ptr %p, i64 1, i1 0)
  store i8 2, ptr %p
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %t1, i64 1, i1 0)
  ret void
}
