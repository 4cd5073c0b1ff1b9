; verdict: not proved
define void @f(ptr %p) {
  call void @llvm.objc.release(ptr %p)
  ret void
}
