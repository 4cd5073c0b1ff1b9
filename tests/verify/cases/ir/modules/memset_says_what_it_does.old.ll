; verdict: proved
define void @f(ptr %p) {
  call void @llvm.memset(ptr %p, i8 0, i64 4, i1 false)
  ret void
}
