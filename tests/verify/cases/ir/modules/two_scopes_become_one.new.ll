define void @f(ptr %p) {
  call void @llvm.experimental.noalias.scope.decl(metadata !5)
  store i8 1, ptr %p, !alias.scope !5
  load i8, ptr %p, !noalias !5
  ret void
}

!3 = distinct !{!3}
!4 = distinct !{!4, !3}
!5 = !{!4}
