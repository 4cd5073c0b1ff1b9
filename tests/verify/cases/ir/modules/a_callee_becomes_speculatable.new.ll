define void @f(ptr %p) {
  call void @h()
  ret void
}

declare void @h() speculatable memory(none) nounwind willreturn
