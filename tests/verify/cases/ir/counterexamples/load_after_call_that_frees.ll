; verdict: refuted
; The callee may free the object.

declare void @g()

define void @src(ptr %p) {
  %v = load i32, ptr %p
  call void @g()
  ret void
}

define void @tgt(ptr %p) {
  call void @g()
  %v = load i32, ptr %p
  ret void
}
