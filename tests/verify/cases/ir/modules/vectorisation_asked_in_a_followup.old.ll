; verdict: not proved
define float @f(i8 noundef %n, float noundef %u) {
e:
  br label %l
l:
  %i = phi i8 [0, %e], [%j, %l]
  %s = phi float [0.0, %e], [%t, %l]
  %t = fadd float %s, %u
  %j = add i8 %i, 1
  %c = icmp ult i8 %j, %n
  br i1 %c, label %l, label %x
x:
  ret float %t
}

!8 = distinct !{!8, !9}
!9 = !{!"llvm.loop.distribute.followup_all", !7}
!7 = !{!"llvm.loop.vectorize.enable", i1 true}
