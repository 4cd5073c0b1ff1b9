; verdict: not proved
; reversed: proved
; The low byte no longer goes with the high one.
define void @src(ptr %p, i16 %x) {
  store i16 %x, ptr %p, align 1
  ret void
}

define void @tgt(ptr %p, i16 %x) {
  store i16 %x, ptr %p, align 1
  %low = trunc i16 %x to i8
  store i8 %low, ptr %p
  ret void
}
