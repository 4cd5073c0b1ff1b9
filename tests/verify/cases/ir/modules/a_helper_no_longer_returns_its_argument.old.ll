; verdict: not proved
define i8 @f(i8 %x) {
  %r = call i8 @h(i8 %x)
  ret i8 0
}

define i8 @h(i8 returned %x) {
  ret i8 %x
}
