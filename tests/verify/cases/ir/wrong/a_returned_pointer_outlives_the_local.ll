; verdict: not proved
define void @src() {
  %a = alloca i8
  call void @llvm.lifetime.start(ptr %a)
  %p = call ptr @find(ptr %a)
  store i8 1, ptr %p
  call void @llvm.lifetime.end(ptr %a)
  ret void
}

define void @tgt() {
  %a = alloca i8
  call void @llvm.lifetime.start(ptr %a)
  %p = call ptr @find(ptr %a)
  call void @llvm.lifetime.end(ptr %a)
  store i8 1, ptr %p
  ret void
}

declare ptr @find(ptr)
