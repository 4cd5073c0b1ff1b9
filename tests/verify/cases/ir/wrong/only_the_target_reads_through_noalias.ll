; verdict: not proved
define void @src(ptr noalias dereferenceable(1) %p, ptr %q) {
  store i8 1, ptr %q
  ret void
}

define void @tgt(ptr noalias dereferenceable(1) %p, ptr %q) {
  load i8, ptr %p
  store i8 1, ptr %q
  ret void
}
