define i1 @f() {
  %c = icmp eq ptr @w, null
  ret i1 %c
}

declare void @w()
