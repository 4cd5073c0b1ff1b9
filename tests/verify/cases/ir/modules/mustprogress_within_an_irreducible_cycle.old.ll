; verdict: not proved
define void @f(i1 noundef %k) {
e:
  br i1 %k, label %a, label %b
a:
  br i1 false, label %a, label %b, !llvm.loop !8
b:
  br i1 false, label %b, label %a, !llvm.loop !7
}

!8 = distinct !{!8, !9}
!9 = !{!"llvm.loop.mustprogress"}
!7 = distinct !{!7, !9}
