define void @f() memory(none) {
  call void @g()
  ret void
}

declare void @g() memory(target_mem1: readwrite)
