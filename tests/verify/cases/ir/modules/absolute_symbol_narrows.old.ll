; verdict: not proved
define i64 @f() {
  %c = ptrtoint ptr @A to i64
  ret i64 %c
}

@A = external global i8, !absolute_symbol !0
!0 = !{i64 0, i64 256}
