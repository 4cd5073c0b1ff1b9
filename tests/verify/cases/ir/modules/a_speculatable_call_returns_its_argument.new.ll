define i8 @f(i8 %x) {
  %r = call i8 @any(i8 returned %x)
  ret i8 %r
}

declare i8 @any(i8) speculatable memory(none) nounwind willreturn
