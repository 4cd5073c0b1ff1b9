; verdict: not proved
define i1 @f() {
  ret i1 true
}
