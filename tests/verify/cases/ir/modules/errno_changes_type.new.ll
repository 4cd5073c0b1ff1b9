define i8 @f(ptr noundef %p) {
  %a = load i8, ptr %p, !tbaa !2
  %s = call double @sin(double 1.0)
  %b = load i8, ptr %p, !tbaa !2
  %r = add i8 %a, %b
  ret i8 %r
}

declare double @sin(double) memory(errnomem: write)
!0 = !{!"r"}
!1 = !{!"a", !0, i64 0}
!2 = !{!1, !1, i64 0}
!4 = !{!"b", !0, i64 0}
!5 = !{!4, !4, i64 0}
!llvm.errno.tbaa = !{!5}
