define void @f(ptr %p) {
  call void @g(), !alias.scope !5
  load i8, ptr %p, !noalias !5
  ret void
}

declare void @g()
!3 = distinct !{!3}
!4 = distinct !{!4, !3}
!5 = !{!4}
