; verdict: not refuted

declare void @use(ptr)

define void @src(ptr noundef sret(i8) %result) {
  call void @use(ptr %result)
  ret void
}

define void @tgt(ptr noundef sret(i8) %result) {
  call void @use(ptr nonnull %result)
  ret void
}
