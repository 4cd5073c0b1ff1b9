; verdict: not proved
define void @f(i8 %u, ptr noundef %p) {
  %s0 = insertelement <2 x i8> poison, i8 %u, i32 0
  %s = shufflevector <2 x i8> %s0, <2 x i8> poison, <2 x i32> zeroinitializer
  store <2 x i8> %s, ptr %p, align 1
  ret void
}
