; verdict: proved
; reversed: refuted
define void @src(ptr %p) {
  load i8, ptr %p
  ret void
}

define void @tgt(ptr %p) {
  ret void
}
