; verdict: proved
; reversed: refuted
define void @src() {
  %p = alloca i8
  call void @llvm.lifetime.start(ptr %p)
  call void @llvm.lifetime.end(ptr %p)
  store i8 0, ptr %p
  ret void
}

define void @tgt() {
  ret void
}
