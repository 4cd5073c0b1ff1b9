define void @f(ptr %p) {
  call void @g()
  ret void
}

define void @h() null_pointer_is_valid {
  load i8, ptr null
  ret void
}

declare void @g()
