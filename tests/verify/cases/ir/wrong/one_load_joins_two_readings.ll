; verdict: not proved
define i16 @src(i8 %x) {
  %w = zext i8 %x to i16
  %r = mul i16 %w, 257
  ret i16 %r
}

define i16 @tgt(i8 %x) {
  %p = alloca i16
  store i8 %x, ptr %p
  %q = getelementptr i8, ptr %p, i64 1
  store i8 %x, ptr %q
  %r = load i16, ptr %p
  ret i16 %r
}
