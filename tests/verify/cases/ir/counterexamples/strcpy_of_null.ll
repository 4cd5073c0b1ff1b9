; verdict: not refuted
; The source is undefined if %p is null, so the test may go.

declare ptr @strcpy(ptr, ptr)

define i1 @src(ptr %p, ptr %q) {
  %r = call ptr @strcpy(ptr %p, ptr %q)
  %null = icmp eq ptr %p, null
  ret i1 %null
}

define i1 @tgt(ptr %p, ptr %q) {
  %r = call ptr @strcpy(ptr %p, ptr %q)
  ret i1 false
}
