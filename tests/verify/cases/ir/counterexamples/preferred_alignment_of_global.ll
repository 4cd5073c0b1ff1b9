; verdict: not refuted
; A definition without `align` gets the preferred alignment, which is 16 for a large array.

@table = global [32 x i8] zeroinitializer

define i8 @src() {
  %v = load i8, ptr @table, align 1
  ret i8 %v
}

define i8 @tgt() {
  %v = load i8, ptr @table, align 16
  ret i8 %v
}
