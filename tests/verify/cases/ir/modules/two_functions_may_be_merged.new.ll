define i1 @f() {
  %r = icmp eq ptr @a, @b
  ret i1 %r
}

define void @a() unnamed_addr {
  ret void
}

define void @b() unnamed_addr {
  ret void
}
