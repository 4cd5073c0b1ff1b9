; verdict: not proved
define void @f(ptr %p) {
  store ptr %p, ptr @cell
  call void @g()
  ret void
}

declare void @g()
@cell = global ptr null
