; verdict: proved
define i8 @src(i8 %i) {
  %p = getelementptr inbounds i8, ptr @table, i8 %i
  %r = load i8, ptr %p
  ret i8 %r
}

define i8 @tgt(i8 %i) {
  %r = shl i8 1, %i
  ret i8 %r
}

@table = constant [4 x i8] c"\01\02\04\08"
