; verdict: proved
define i8 @src(i8 noundef %x) {
  %a = call i8 @read(i8 %x)
  %b = call i8 @read(i8 %x)
  %r = sub i8 %a, %b
  ret i8 %r
}

define i8 @tgt(i8 noundef %x) {
  ret i8 0
}

declare i8 @read(i8) memory(read) nounwind willreturn
