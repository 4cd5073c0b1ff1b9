; verdict: not proved
; A variable may lie at null.
@g = addrspace(1) global i8 0

define i1 @src() {
  %r = icmp eq ptr addrspace(1) @g, null
  ret i1 %r
}

define i1 @tgt() {
  ret i1 false
}
