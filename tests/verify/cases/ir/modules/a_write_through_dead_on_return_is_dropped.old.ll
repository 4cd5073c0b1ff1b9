; verdict: proved
define void @f(ptr dead_on_return %p) {
  store i8 1, ptr %p
  ret void
}
