; verdict: not proved
; The bits of such a pointer may change at any time.
target datalayout = "ni:1"

define i64 @src(ptr addrspace(1) noundef %p) {
  ret i64 0
}

define i64 @tgt(ptr addrspace(1) noundef %p) {
  %a = ptrtoint ptr addrspace(1) %p to i64
  %b = ptrtoint ptr addrspace(1) %p to i64
  %r = sub i64 %a, %b
  ret i64 %r
}
