; verdict: refuted
; The store may be to the local.
define i8 @src() {
  %p = alloca i8
  store i8 1, ptr %p
  %q = addrspacecast ptr %p to ptr addrspace(1)
  store i8 2, ptr addrspace(1) %q
  %r = load i8, ptr %p
  ret i8 %r
}

define i8 @tgt() {
  ret i8 1
}
