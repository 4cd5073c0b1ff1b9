; verdict: not proved
define i32 @f(i32 noundef %x) {
  %r = call i32 @ffs(i32 %x)
  ret i32 %r
}

declare i32 @ffs(i32)
