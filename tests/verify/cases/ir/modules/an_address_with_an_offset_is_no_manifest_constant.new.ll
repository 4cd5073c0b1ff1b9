define i1 @f(ptr %p) {
  ret i1 true
}

@G = global i8 0
