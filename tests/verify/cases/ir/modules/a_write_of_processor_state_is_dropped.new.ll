define void @f() {
  ret void
}

declare void @g() memory(target_mem0: write) nounwind willreturn
