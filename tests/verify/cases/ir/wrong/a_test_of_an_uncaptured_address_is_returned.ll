; verdict: not proved
define i1 @src(ptr noundef captures(none) %p, ptr noundef %q) {
  ret i1 poison
}

define i1 @tgt(ptr noundef captures(none) %p, ptr noundef %q) {
  %same = icmp eq ptr %p, %q
  ret i1 %same
}
