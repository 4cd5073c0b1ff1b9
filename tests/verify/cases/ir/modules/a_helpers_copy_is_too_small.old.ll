; verdict: not proved
define void @f(ptr noundef dereferenceable(9) %p) {
  ret void
}
