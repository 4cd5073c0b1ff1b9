define void @f(ptr %p) memory(argmem: readwrite) {
  call void @llvm.memset.p0.i64(ptr %p, i8 0, i64 1, i1 true)
  ret void
}
