; verdict: not refuted
define void @src(ptr noalias %p) {
  store atomic i16 257, ptr %p unordered, align 2
  ret void
}

define void @tgt(ptr noalias %p) {
  store i16 257, ptr %p, align 2
  ret void
}
