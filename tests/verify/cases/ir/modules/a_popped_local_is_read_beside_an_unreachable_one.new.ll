define void @f() {
  %p = call ptr @h()
  %x = load i8, ptr %p
  ret void
d:
  %z = alloca i8
  ret void
}

define internal ptr @h() {
  %a = alloca i8
  ret ptr %a
}
