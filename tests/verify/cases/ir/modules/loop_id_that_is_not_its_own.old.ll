; verdict: not proved
define void @f(i1 noundef %k) {
e:
  br label %l
l:
  br i1 %k, label %l, label %x, !llvm.loop !8
x:
  ret void
}

!8 = !{!6, !9}
!6 = !{}
!9 = !{!"llvm.loop.mustprogress"}
