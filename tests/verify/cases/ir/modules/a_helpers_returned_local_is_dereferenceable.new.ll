define void @f() {
  %p = call ptr @h()
  ret void
}

define internal dereferenceable(1) ptr @h() {
  %a = alloca i8
  ret ptr %a
}
