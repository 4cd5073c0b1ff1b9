; verdict: refuted
define void @src() {
  store i32 1, ptr @a
  call void @f()
  store i32 2, ptr @a
  ret void
}

define void @tgt() {
  call void @f()
  store i32 2, ptr @a
  ret void
}

declare void @f()
@a = global i32 0
