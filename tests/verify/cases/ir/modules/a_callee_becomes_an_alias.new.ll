define void @f(ptr %p) {
  call void @a()
  ret void
}

define void @h() {
  ret void
}

@a = alias void (), ptr @h
