define void @f(ptr %p) {
  %a = alloca i8
  tail call void @h(ptr %a)
  ret void
}

define void @h(ptr %p) {
  load i8, ptr %p
  ret void
}
