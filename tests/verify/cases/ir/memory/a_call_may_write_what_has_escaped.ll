; verdict: not proved
define i8 @src() {
  %p = alloca i8
  call void @g(ptr %p)
  store i8 1, ptr %p
  call void @f()
  %r = load i8, ptr %p
  ret i8 %r
}

define i8 @tgt() {
  %p = alloca i8
  call void @g(ptr %p)
  store i8 1, ptr %p
  call void @f()
  ret i8 1
}

declare void @f()
declare void @g(ptr)
