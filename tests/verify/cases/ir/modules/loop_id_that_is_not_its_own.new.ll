define void @f(i1 noundef %k) {
  ret void
}

!8 = !{!6, !9}
!6 = !{}
!9 = !{!"llvm.loop.mustprogress"}
