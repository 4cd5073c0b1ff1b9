; verdict: not proved
define i8 @src(i8 %x) {
  %r = and i8 %x, 0
  ret i8 %r
}

define i8 @tgt(i8 %x) {
  %y = freeze i8 %x
  %z = freeze i8 %x
  %r = sub i8 %z, %y
  ret i8 %r
}
