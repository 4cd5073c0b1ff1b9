; verdict: not proved
define i8 @src(i8 noundef %x, i1 %c) {
  %r = select i1 %c, i8 %x, i8 %x
  ret i8 %r
}

define i8 @tgt(i8 noundef returned %x, i1 %c) {
  %r = select i1 %c, i8 %x, i8 %x
  ret i8 %r
}
