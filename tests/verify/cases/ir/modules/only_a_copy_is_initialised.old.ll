; verdict: not proved
define void @f(ptr %p) {
  call void @g(ptr byval(i8) initializes((0, 1)) %p)
  ret void
}

declare void @g(ptr byval(i8))
