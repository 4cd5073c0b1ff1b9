; verdict: not proved
define i8 @src(i8 %x) {
  %c = icmp ule i8 0, %x
  br i1 %c, label %a, label %a
a:
  %r = freeze i8 %x
  ret i8 %r
}

define i8 @tgt(i8 %x) {
  ret i8 %x
}
