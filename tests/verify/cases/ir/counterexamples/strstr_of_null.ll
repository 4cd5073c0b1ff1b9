; verdict: not refuted
; The source is undefined if %p is null, so the target may say that it is not.

declare ptr @strstr(ptr, ptr)

define ptr @src(ptr %p, ptr %q) {
  %r = call ptr @strstr(ptr %p, ptr %q)
  ret ptr %r
}

define ptr @tgt(ptr %p, ptr %q) {
  %r = call ptr @strstr(ptr noundef nonnull %p, ptr noundef nonnull %q)
  ret ptr %r
}
