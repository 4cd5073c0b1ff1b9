; verdict: not proved
; reversed: not proved
; Only in space 0 does an access show that a pointer is not null.
define i1 @src(ptr addrspace(1) %p) {
  store i8 0, ptr addrspace(1) %p
  %r = icmp eq ptr addrspace(1) %p, null
  ret i1 %r
}

define i1 @tgt(ptr addrspace(1) %p) {
  store i8 0, ptr addrspace(1) %p
  ret i1 false
}
