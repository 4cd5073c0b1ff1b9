; verdict: not proved
define void @f(ptr noundef dereferenceable(8) %p) {
  ret void
}
