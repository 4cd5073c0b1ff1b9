; verdict: not proved
define i1 @f() {
  %r = icmp eq ptr @a, @b
  ret i1 false
}

define void @a() unnamed_addr {
  ret void
}

define void @b() unnamed_addr {
  ret void
}
