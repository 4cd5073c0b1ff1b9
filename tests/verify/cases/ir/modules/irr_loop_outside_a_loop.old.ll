; verdict: not proved
define void @f(i1 noundef %k) {
e:
  br i1 %k, label %a, label %a
a:
  ret void
}

!0 = !{!"loop_header_weight", i64 1}
