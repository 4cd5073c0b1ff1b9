; verdict: not proved
define i1 @f() {
  %c = icmp eq ptr @w, null
  ret i1 %c
}

declare extern_weak void @w()
