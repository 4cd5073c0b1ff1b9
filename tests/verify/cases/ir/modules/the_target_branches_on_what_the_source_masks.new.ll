define i8 @f(ptr %p, i1 noundef %a) {
  %b = load i1, ptr %p
  br i1 %b, label %x, label %n
n:
  br i1 %a, label %x, label %y
x:
  ret i8 1
y:
  ret i8 0
}
