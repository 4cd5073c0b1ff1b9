define void @f(i1 noundef %k) {
  unreachable
}

!8 = distinct !{!8, !9}
!9 = !{!"llvm.loop.mustprogress"}
!7 = distinct !{!7, !9}
