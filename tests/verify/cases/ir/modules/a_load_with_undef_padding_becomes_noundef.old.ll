; verdict: refuted
define i8 @f(ptr %p) {
  %x = load i16, ptr %p
  %b = trunc i16 %x to i1
  br i1 %b, label %a, label %c
a:
  ret i8 1
c:
  ret i8 0
}
