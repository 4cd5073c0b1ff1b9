; verdict: proved
define void @src() {
  %block = call noalias ptr @allocate()
  store i8 1, ptr %block
  ret void
}

define void @tgt() {
  %block = call noalias ptr @allocate()
  store i8 2, ptr %block
  ret void
}

declare ptr @allocate()
