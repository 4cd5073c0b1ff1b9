; verdict: not proved
define void @src(i8 %x) {
  %c = icmp ule i8 0, %x
  br i1 %c, label %a, label %a
a:
  ret void
}

define void @tgt(i8 noundef %x) {
  ret void
}
