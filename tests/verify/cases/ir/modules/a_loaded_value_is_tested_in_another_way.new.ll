define i8 @f(ptr %p) {
  %x = load i8, ptr %p
  %c = icmp ule i8 %x, 4
  br i1 %c, label %a, label %b
a:
  ret i8 1
b:
  ret i8 0
}
