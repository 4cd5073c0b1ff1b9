; verdict: not proved
define void @f(i1 noundef %k) {
e:
  br label %l
l:
  br i1 %k, label %l, label %x, !llvm.loop !8
x:
  ret void
}

!8 = distinct !{!8, !9}
!9 = !{!"llvm.loop.mustprogress", i1 false}
