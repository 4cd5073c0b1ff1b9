; verdict: proved

define void @src() {
  call void null()
  ret void
}

define void @tgt() {
  unreachable
}
