; verdict: not proved
define void @f(i8 %x, ...) {
  musttail call void (i8, ...) @g(i8 %x, ...)
  ret void
}

declare void @g(i8, ...)
