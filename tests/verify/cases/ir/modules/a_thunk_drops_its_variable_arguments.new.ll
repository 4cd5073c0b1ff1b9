define void @f(i8 %x, ...) {
  call void (i8, ...) @g(i8 %x)
  ret void
}

declare void @g(i8, ...)
