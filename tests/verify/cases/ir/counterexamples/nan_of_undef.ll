; verdict: not refuted
; The source may choose its NaN for each reading of an undef %x.

declare void @g(half)

define void @src(half %x) {
  %n = fsub half -0.0, %x
  call void @g(half %n)
  ret void
}

define void @tgt(half %x) {
  %n = fneg half %x
  call void @g(half %n)
  ret void
}
