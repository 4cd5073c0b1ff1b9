define void @f(<2 x i8> %x) {
  %y = insertelement <2 x i8> %x, i8 0, i32 0
  call void @llvm.assume(i1 true) [ "noundef"(<2 x i8> %y) ]
  ret void
}
