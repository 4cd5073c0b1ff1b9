; verdict: not proved
define void @src() {
  %p = alloca i64, align 8
  store i64 0, ptr %p, align 8
  call void @g(ptr %p)
  ret void
}

define void @tgt() {
  %p = alloca i64, align 1
  store i64 0, ptr %p, align 8
  call void @g(ptr %p)
  ret void
}

declare void @g(ptr)
