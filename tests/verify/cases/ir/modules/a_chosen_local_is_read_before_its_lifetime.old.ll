; verdict: not proved
define i8 @f(i1 noundef %c) {
  ret i8 undef
}
