; verdict: not proved
@hook = constant ptr @g
declare void @g(i8)

define void @f(i8 %x) {
  %callee = load ptr, ptr @hook
  call void @g(i8 zeroext %x)
  ret void
}
