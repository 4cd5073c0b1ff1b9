declare void @free(ptr)

define void @f() {
  call void @free(ptr null) noreturn
  ret void
}
