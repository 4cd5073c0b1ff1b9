; verdict: not proved
declare void @free(ptr)

define void @f() {
  ret void
}
