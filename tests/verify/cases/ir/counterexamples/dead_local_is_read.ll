; verdict: not refuted
; To read a stack object outside its lifetime gives poison, and is not undefined behaviour.

declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)

define i32 @src() {
  ret i32 0
}

define i32 @tgt() {
  %p = alloca i32
  call void @llvm.lifetime.start.p0(ptr %p)
  call void @llvm.lifetime.end.p0(ptr %p)
  %v = load i32, ptr %p
  ret i32 0
}
