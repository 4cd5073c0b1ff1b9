define void @f(ptr %p) {
  %r = call ptr @_Znwm(i64 4)
  call void @free(ptr %r)
  ret void
}

declare ptr @_Znwm(i64)
declare void @free(ptr)
