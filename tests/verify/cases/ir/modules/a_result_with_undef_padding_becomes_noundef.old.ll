; verdict: not proved
define i8 @f() {
  %x = call i16 @wide()
  %b = trunc i16 %x to i1
  br i1 %b, label %a, label %c
a:
  ret i8 1
c:
  ret i8 0
}

declare i16 @wide()
