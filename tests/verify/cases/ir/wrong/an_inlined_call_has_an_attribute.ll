; verdict: not proved
define i8 @src(ptr %p) {
  store i8 0, ptr %p
  ret i8 1
}

define i8 @tgt(ptr %p) {
  %r = call i8 @clear(ptr readonly %p)
  ret i8 %r
}

define i8 @clear(ptr %p) {
  store i8 0, ptr %p
  ret i8 1
}
