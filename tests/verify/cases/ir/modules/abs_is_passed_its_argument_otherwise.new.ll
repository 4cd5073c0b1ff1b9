declare i32 @abs(i32)

define i32 @f(i32 %x) {
  %r = call i32 @abs(i32 inreg %x)
  ret i32 %r
}
