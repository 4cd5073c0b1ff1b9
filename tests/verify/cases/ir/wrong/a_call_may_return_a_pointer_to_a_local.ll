; verdict: not proved
define i8 @src() {
  %a = alloca i8
  %p = call ptr @find(ptr %a)
  store i8 0, ptr %a
  store i8 1, ptr %p
  %r = load i8, ptr %a
  ret i8 %r
}

define i8 @tgt() {
  %a = alloca i8
  %p = call ptr @find(ptr %a)
  store i8 0, ptr %a
  store i8 1, ptr %p
  ret i8 0
}

declare ptr @find(ptr)
