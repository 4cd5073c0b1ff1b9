; verdict: proved
define i8 @src() {
  %p = alloca i8
  store i8 1, ptr %p
  call void @f()
  %r = load i8, ptr %p
  ret i8 %r
}

define i8 @tgt() {
  call void @f()
  ret i8 1
}

declare void @f()
