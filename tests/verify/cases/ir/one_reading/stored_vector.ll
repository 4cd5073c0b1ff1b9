; verdict: not proved
; reversed: proved
; Two stores are two uses.
define void @src(ptr %p, <2 x i8> %v) {
  store <2 x i8> %v, ptr %p, align 1
  ret void
}

define void @tgt(ptr %p, <2 x i8> %v) {
  %a = extractelement <2 x i8> %v, i32 0
  %b = extractelement <2 x i8> %v, i32 1
  %q = getelementptr i8, ptr %p, i64 1
  store i8 %a, ptr %p
  store i8 %b, ptr %q
  ret void
}
