; verdict: not proved
define i8 @src(i8 %x, ptr %p) {
  %c = icmp ule i8 0, %x
  br i1 %c, label %a, label %a
a:
  store i8 %x, ptr %p
  ret i8 %x
}

define i8 @tgt(i8 %x, ptr %p) {
  store i8 %x, ptr %p
  %y = load i8, ptr %p, !noundef !{}
  ret i8 %y
}
