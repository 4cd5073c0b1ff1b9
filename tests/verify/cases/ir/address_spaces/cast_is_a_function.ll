; verdict: proved
; Two casts of one pointer agree.
define i1 @src(ptr noundef %p) {
  %q = addrspacecast ptr %p to ptr addrspace(1)
  %s = addrspacecast ptr %p to ptr addrspace(1)
  %r = icmp eq ptr addrspace(1) %q, %s
  ret i1 %r
}

define i1 @tgt(ptr noundef %p) {
  ret i1 true
}
