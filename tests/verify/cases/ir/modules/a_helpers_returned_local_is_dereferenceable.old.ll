; verdict: not proved
define void @f() {
  ret void
}
