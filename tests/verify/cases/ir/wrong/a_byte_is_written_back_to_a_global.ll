; verdict: not proved
define void @src() {
  ret void
}

define void @tgt() {
  %x = load i8, ptr @bytes
  store i8 %x, ptr @bytes
  ret void
}

@bytes = global [8 x i8] zeroinitializer
