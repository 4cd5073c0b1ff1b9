; verdict: not refuted
; The lane that was never written is undef, and not zero.

define <2 x i32> @src(i32 noundef %x) {
  %p = alloca <2 x i32>
  store i32 %x, ptr %p
  %v = load <2 x i32>, ptr %p
  ret <2 x i32> %v
}

define <2 x i32> @tgt(i32 noundef %x) {
  %v = insertelement <2 x i32> splat (i32 7), i32 %x, i32 0
  ret <2 x i32> %v
}
