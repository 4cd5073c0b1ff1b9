; verdict: proved
define void @f(ptr %p) {
  call void @g()
  ret void
}

declare void @g()
