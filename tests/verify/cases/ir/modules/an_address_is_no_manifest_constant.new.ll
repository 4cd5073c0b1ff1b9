define i1 @f() {
  ret i1 true
}

@G = global i8 0
