; verdict: not proved
define i1 @src(i1 %c) {
  %r = or i1 %c, true
  ret i1 %r
}

define i1 @tgt(i1 %c) {
  %f = freeze i1 %c
  br i1 %f, label %a, label %b
a:
  ret i1 %c
b:
  ret i1 true
}
