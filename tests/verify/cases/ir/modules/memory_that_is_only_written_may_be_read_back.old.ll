; verdict: not proved
define i8 @f(ptr %p) memory(write) {
  store i8 1, ptr %p
  %r = load i8, ptr %p
  ret i8 %r
}
