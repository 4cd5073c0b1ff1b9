; verdict: proved
define i64 @f(ptr %p) {
  %r = call i64 @strlen(ptr %p)
  ret i64 %r
}

declare i64 @strlen(ptr )
