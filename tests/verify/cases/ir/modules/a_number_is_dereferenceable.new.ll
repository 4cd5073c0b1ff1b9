define void @f(ptr %p) {
  inttoptr i64 8 to ptr, !dereferenceable !{i64 8}
  ret void
}
