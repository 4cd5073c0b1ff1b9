; verdict: not proved
define i8 @src(i8 %x) {
  %y = call i8 @pure(i8 %x)
  %r = mul i8 %y, 2
  ret i8 %r
}

define i8 @tgt(i8 %x) {
  %y = call i8 @pure(i8 %x)
  %z = call i8 @pure(i8 %x)
  %r = add i8 %y, %z
  ret i8 %r
}

declare i8 @pure(i8) memory(none) nounwind willreturn
