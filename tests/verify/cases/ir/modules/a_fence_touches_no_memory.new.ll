define void @f() memory(none) {
  fence seq_cst
  ret void
}
