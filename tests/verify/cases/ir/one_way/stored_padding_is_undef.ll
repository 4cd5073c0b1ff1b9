; verdict: proved
; reversed: refuted
define void @src(ptr %p) {
  store {i8, i16} zeroinitializer, ptr %p, align 4
  ret void
}

define void @tgt(ptr %p) {
  store i32 0, ptr %p
  ret void
}
