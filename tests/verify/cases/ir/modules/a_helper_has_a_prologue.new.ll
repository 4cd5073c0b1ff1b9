define internal i32 @same(i32 %x) prologue i8 204 {
  ret i32 %x
}

define i32 @f(i32 %x) {
  %r = call i32 @same(i32 %x)
  ret i32 %r
}
