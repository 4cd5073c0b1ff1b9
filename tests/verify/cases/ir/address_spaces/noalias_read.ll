; verdict: not proved
; The new read may overlap the store.
define void @src(ptr addrspace(1) noalias %p, ptr addrspace(1) dereferenceable(1) %q) {
  store i8 1, ptr addrspace(1) %p
  ret void
}

define void @tgt(ptr addrspace(1) noalias %p, ptr addrspace(1) dereferenceable(1) %q) {
  store i8 1, ptr addrspace(1) %p
  %v = load i8, ptr addrspace(1) %q
  ret void
}
