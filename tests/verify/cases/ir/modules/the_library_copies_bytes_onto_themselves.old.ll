; verdict: not proved
define void @f(ptr %p) {
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %p, i64 4, i1 false)
  ret void
}

declare ptr @mempcpy(ptr, ptr, i64)
