; verdict: not proved
define void @f(ptr %p) {
  inttoptr i64 8 to ptr
  ret void
}
