; verdict: refuted
define void @src() {
  load volatile i32, ptr @a
  ret void
}

define void @tgt() {
  ret void
}

@a = global i32 0
