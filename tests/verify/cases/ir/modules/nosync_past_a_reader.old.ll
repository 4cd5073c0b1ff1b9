; verdict: not proved
define i8 @f(ptr %p) {
  %v = call i8 @r(ptr %p)
  ret i8 %v
}

declare i8 @r(ptr) memory(read)
