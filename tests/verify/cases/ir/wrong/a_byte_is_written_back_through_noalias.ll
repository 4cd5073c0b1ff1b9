; verdict: not proved
define void @src(ptr noalias %p, ptr %q) {
  %x = load i8, ptr %p
  %n = getelementptr i8, ptr %p, i64 1
  store i8 0, ptr %n
  load i8, ptr %q
  ret void
}

define void @tgt(ptr noalias %p, ptr %q) {
  %x = load i8, ptr %p
  %n = getelementptr i8, ptr %p, i64 1
  store i8 0, ptr %n
  load i8, ptr %q
  store i8 %x, ptr %p
  ret void
}
