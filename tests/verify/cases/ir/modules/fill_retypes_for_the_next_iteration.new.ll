define void @f(i8 noundef %n) {
e:
  %a = alloca i8
  br label %l
l:
  %i = phi i8 [0, %e], [%j, %l]
  %v = load i8, ptr %a, !tbaa !2
  call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 1, i1 false), !tbaa !5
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
