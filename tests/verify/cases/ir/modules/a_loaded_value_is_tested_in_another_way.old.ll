; verdict: proved
define i8 @f(ptr %p) {
  %x = load i8, ptr %p
  %c = icmp ult i8 %x, 5
  br i1 %c, label %a, label %b
a:
  ret i8 1
b:
  ret i8 0
}
