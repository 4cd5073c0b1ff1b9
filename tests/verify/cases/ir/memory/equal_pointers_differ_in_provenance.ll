; verdict: refuted
define ptr @src(ptr %p, ptr %q) {
  %c = icmp eq ptr %p, %q
  %r = select i1 %c, ptr %p, ptr %q
  ret ptr %r
}

define ptr @tgt(ptr %p, ptr %q) {
  ret ptr %q
}
