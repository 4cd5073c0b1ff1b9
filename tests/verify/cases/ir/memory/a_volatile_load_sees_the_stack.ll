; verdict: refuted
define i8 @src() {
  %p = alloca i8
  store i8 1, ptr %p
  %r = load volatile i8, ptr %p
  ret i8 %r
}

define i8 @tgt() {
  %p = alloca i8
  store i8 2, ptr %p
  %r = load volatile i8, ptr %p
  ret i8 %r
}
