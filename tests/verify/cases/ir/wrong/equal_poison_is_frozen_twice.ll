; verdict: not proved
define i8 @src(i8 noundef %x, i8 noundef %y) {
  ret i8 0
}

define i8 @tgt(i8 noundef %x, i8 noundef %y) {
  %a = add nuw i8 %x, 1
  %o = or i8 %a, %y
  %b = and i8 %o, %a
  %f = freeze i8 %a
  %g = freeze i8 %b
  %r = sub i8 %f, %g
  ret i8 %r
}
