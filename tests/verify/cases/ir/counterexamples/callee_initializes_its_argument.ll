; verdict: not refuted

declare void @fill(ptr initializes((0, 1)))

define i8 @src() {
  %a = alloca i8
  store i8 0, ptr %a
  call void @fill(ptr %a)
  %r = load i8, ptr %a
  ret i8 %r
}

define i8 @tgt() {
  %a = alloca i8
  call void @fill(ptr %a)
  %r = load i8, ptr %a
  ret i8 %r
}
