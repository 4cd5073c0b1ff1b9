; verdict: not proved
define i64 @f(ptr noalias writable dereferenceable(4) %p) {
  %r = load i64, ptr %p, align 1
  ret i64 %r
}
