; verdict: not proved
define i32 @src(i32 noundef range(i32 0, 9) %x) {
  ret i32 %x
}

define i32 @tgt(i32 noundef range(i32 0, 9) %x) {
  %r = call i32 @abs(i32 swiftself %x)
  ret i32 %r
}

declare i32 @abs(i32)
