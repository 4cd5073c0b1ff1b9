; verdict: not proved
define void @f(ptr %p) {
  call void @h(ptr %p)
  store i8 0, ptr %p
  ret void
}

define void @h(ptr %p) memory(read) {
  ret void
}
