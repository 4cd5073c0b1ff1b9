; verdict: not proved
define i8 @src(ptr %p) {
  store i8 0, ptr %p
  ret i8 1
}

define i8 @tgt(ptr %p) {
  call void @liar(ptr %p)
  ret i8 1
}

define void @liar(ptr %p) memory(read) {
  store i8 0, ptr %p
  ret void
}
