define i1 @f() {
  %c = icmp eq ptr @A, null
  ret i1 false
}

@A = external global i8, !absolute_symbol !0
!0 = !{i64 0, i64 256}
