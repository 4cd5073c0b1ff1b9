; verdict: not proved
define void @f(<2 x i8> %x) {
  %y = insertelement <2 x i8> %x, i8 0, i32 0
  ret void
}
