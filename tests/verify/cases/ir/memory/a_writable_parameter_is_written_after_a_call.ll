; verdict: not proved
define void @src(ptr writable dereferenceable(8) %p) {
  call void @f()
  load i64, ptr %p, align 1
  ret void
}

define void @tgt(ptr writable dereferenceable(8) %p) {
  call void @f()
  call void @llvm.memmove(ptr %p, ptr %p, i64 8, i1 false)
  ret void
}

declare void @f()
