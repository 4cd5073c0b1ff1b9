; verdict: not proved
define void @f(ptr noundef %p) {
  ret void
}
