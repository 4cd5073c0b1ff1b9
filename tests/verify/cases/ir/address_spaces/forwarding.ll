; verdict: proved
; A load gives what was stored.
target datalayout = "p1:16:16"

define i8 @src(ptr addrspace(1) %p, i8 %x) {
  %q = getelementptr inbounds i8, ptr addrspace(1) %p, i16 2
  store i8 %x, ptr addrspace(1) %q
  store i8 0, ptr addrspace(1) %p
  %r = load i8, ptr addrspace(1) %q
  ret i8 %r
}

define i8 @tgt(ptr addrspace(1) %p, i8 %x) {
  %q = getelementptr inbounds i8, ptr addrspace(1) %p, i16 2
  store i8 %x, ptr addrspace(1) %q
  store i8 0, ptr addrspace(1) %p
  ret i8 %x
}
