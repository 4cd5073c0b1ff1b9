; verdict: proved
; The result may not be undef, so nor may %c.
define noundef i8 @src(i1 %c) {
  %r = select i1 %c, i8 1, i8 2
  ret i8 %r
}

define noundef i8 @tgt(i1 %c) {
  br i1 %c, label %then, label %else
then:
  ret i8 1
else:
  ret i8 2
}
