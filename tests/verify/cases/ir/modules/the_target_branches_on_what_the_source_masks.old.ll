; verdict: not proved
define i8 @f(ptr %p, i1 noundef %a) {
  %b = load i1, ptr %p
  %o = or i1 %a, %b
  br i1 %o, label %x, label %y
x:
  ret i8 1
y:
  ret i8 0
}
