; verdict: not proved
define void @f() {
  call void @g()
  ret void
}

declare void @g() memory(target_mem0: write) nounwind willreturn
