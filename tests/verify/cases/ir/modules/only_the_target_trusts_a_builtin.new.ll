define i32 @f(i32 %x) {
  %r = call i32 @abs(i32 %x)
  ret i32 %r
}

declare i32 @abs(i32)
