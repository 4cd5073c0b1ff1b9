; verdict: not proved
define void @f(ptr captures(none) %p) {
  call void @use(ptr captures(address) poison)
  ret void
}

declare void @use(ptr)
