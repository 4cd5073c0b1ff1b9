; verdict: not proved
define void @f(i8 noundef %n) {
e:
  br label %l
l:
  %i = phi i8 [0, %e], [%j, %l]
  call void @v()
  %j = add i8 %i, 1
  %c = icmp ult i8 %j, %n
  br i1 %c, label %l, label %x
x:
  ret void
}

!0 = !{!"r"}
!1 = !{!"a", !0, i64 0}
!2 = !{!1, !1, i64 0}
!4 = !{!"b", !0, i64 0}
!5 = !{!4, !4, i64 0}
declare void @v()
