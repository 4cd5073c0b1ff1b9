; verdict: refuted
; reversed: not refuted
define void @src(ptr %p) {
  store atomic i16 257, ptr %p unordered, align 2
  ret void
}

define void @tgt(ptr %p) {
  %high = getelementptr i8, ptr %p, i64 1
  store atomic i8 1, ptr %p unordered, align 2
  store atomic i8 1, ptr %high unordered, align 1
  ret void
}
