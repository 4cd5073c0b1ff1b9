define void @f(i1 noundef %k) {
  ret void
}

!8 = distinct !{!8, !9}
!9 = !{!"llvm.loop.mustprogress", i1 false}
