; verdict: not proved
define void @f(ptr %p) {
  load i64, ptr @v, align 8
  ret void
}

@v = global i64 0, align 8
