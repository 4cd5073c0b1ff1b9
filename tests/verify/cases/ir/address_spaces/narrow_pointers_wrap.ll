; verdict: proved
; The width is the data layout's.
target datalayout = "p1:16:16"

define ptr addrspace(1) @src(ptr addrspace(1) %p) {
  %q = getelementptr i8, ptr addrspace(1) %p, i32 65536
  ret ptr addrspace(1) %q
}

define ptr addrspace(1) @tgt(ptr addrspace(1) %p) {
  ret ptr addrspace(1) %p
}
