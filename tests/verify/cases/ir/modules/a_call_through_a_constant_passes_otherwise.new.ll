@hook = constant ptr @g
declare void @g(i8)

define void @f(i8 %x) {
  %callee = load ptr, ptr @hook
  call void %callee(i8 signext %x)
  ret void
}
