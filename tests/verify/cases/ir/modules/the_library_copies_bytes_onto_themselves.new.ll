define void @f(ptr %p) {
  call ptr @mempcpy(ptr noalias %p, ptr noalias %p, i64 4)
  ret void
}

declare ptr @mempcpy(ptr, ptr, i64)
