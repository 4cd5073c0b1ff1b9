; verdict: proved
; Each call has one of the source.
declare noundef i8 @any(i8) memory(none) willreturn nounwind

define i8 @src(i8 noundef %x) {
  %a = call i8 @any(i8 %x)
  %b = call i8 @any(i8 1)
  %c = call i8 @any(i8 1)
  %s = xor i8 %b, %c
  %r = sub i8 %a, %s
  ret i8 %r
}

define i8 @tgt(i8 noundef %x) {
  %b = call i8 @any(i8 1)
  %c = call i8 @any(i8 1)
  %a = call i8 @any(i8 %x)
  %s = xor i8 %b, %c
  %r = sub i8 %a, %s
  ret i8 %r
}
