; verdict: not proved
define i8 @src() {
  %a = alloca i8
  store i8 1, ptr %a
  call void @f(ptr readonly captures(none) %a, ptr captures(none) %a)
  %v = load i8, ptr %a
  ret i8 %v
}

define i8 @tgt() {
  %a = alloca i8
  store i8 1, ptr %a
  call void @f(ptr readonly captures(none) %a, ptr captures(none) %a)
  ret i8 1
}

declare void @f(ptr, ptr)
