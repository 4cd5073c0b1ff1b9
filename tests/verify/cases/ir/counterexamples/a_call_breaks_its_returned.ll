; verdict: not refuted
define i8 @src(i8 noundef %x) {
  %r = call i8 @nothing(i8 returned %x)
  %f = freeze i8 %r
  ret i8 %f
}

define i8 @tgt(i8 noundef %x) {
  %r = call i8 @nothing(i8 %x)
  ret i8 %r
}

define internal i8 @nothing(i8 %x) {
  ret i8 poison
}
