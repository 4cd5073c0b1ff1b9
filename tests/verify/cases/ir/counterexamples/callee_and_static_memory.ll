; verdict: not refuted
; The callee cannot name @count, and calls nothing of this module.

@count = internal global i32 0
declare void @g() nounwind willreturn nocallback

define i32 @src() {
  store i32 1, ptr @count
  call void @g()
  %v = load i32, ptr @count
  store i32 2, ptr @count
  ret i32 %v
}

define i32 @tgt() {
  call void @g()
  store i32 2, ptr @count
  ret i32 1
}
