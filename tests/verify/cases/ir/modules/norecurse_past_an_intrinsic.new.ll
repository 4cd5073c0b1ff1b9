define void @f(ptr %p) norecurse {
  call void @llvm.objc.release(ptr %p)
  ret void
}
