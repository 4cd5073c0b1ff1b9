; verdict: not proved
; One byte may have another address in each space.
define i8 @src(ptr noundef %p, ptr addrspace(1) noundef %q) {
  %a = ptrtoint ptr %p to i64
  %b = ptrtoint ptr addrspace(1) %q to i64
  %differ = icmp ne i64 %a, %b
  call void @llvm.assume(i1 %differ)
  store i8 1, ptr %p
  store i8 2, ptr addrspace(1) %q
  %r = load i8, ptr %p
  ret i8 %r
}

define i8 @tgt(ptr noundef %p, ptr addrspace(1) noundef %q) {
  %a = ptrtoint ptr %p to i64
  %b = ptrtoint ptr addrspace(1) %q to i64
  %differ = icmp ne i64 %a, %b
  call void @llvm.assume(i1 %differ)
  store i8 1, ptr %p
  store i8 2, ptr addrspace(1) %q
  ret i8 1
}
