; verdict: not proved
define i8 @src(i8 %x) {
  %y = call i8 @same(i8 %x)
  %r = and i8 %x, 0
  ret i8 %r
}

define i8 @tgt(i8 %x) {
  %y = call i8 @same(i8 %x)
  %r = sub i8 %y, %x
  ret i8 %r
}

declare i8 @same(i8 returned)
