; verdict: not proved
define void @f(ptr %p) {
  call void @a()
  ret void
}

define void @h() {
  ret void
}

declare void @a()
