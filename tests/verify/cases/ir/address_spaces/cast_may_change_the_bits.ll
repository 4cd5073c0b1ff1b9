; verdict: not proved
; reversed: not proved
; It is up to the machine.
define i64 @src(ptr noundef %p) {
  %q = addrspacecast ptr %p to ptr addrspace(1)
  %r = ptrtoint ptr addrspace(1) %q to i64
  ret i64 %r
}

define i64 @tgt(ptr noundef %p) {
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}
