; verdict: not proved
define void @f(ptr %p) {
  ret void
}

declare void @h()
