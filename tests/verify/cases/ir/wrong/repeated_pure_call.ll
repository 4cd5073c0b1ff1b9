; verdict: not proved
; reversed: proved
; The callee may freeze poison.
declare noundef i8 @any(i8) memory(none) willreturn nounwind

define i8 @src(i8 noundef %x) {
  %a = call i8 @any(i8 %x)
  %r = sub i8 %a, %a
  ret i8 %r
}

define i8 @tgt(i8 noundef %x) {
  %a = call i8 @any(i8 %x)
  %b = call i8 @any(i8 %x)
  %r = sub i8 %a, %b
  ret i8 %r
}
