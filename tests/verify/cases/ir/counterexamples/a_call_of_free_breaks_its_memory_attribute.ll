; verdict: not refuted
declare ptr @malloc(i64)
declare void @free(ptr)

define i8 @src() {
  %p = call ptr @malloc(i64 4)
  %failed = icmp eq ptr %p, null
  call void @free(ptr %p) memory(argmem: read)
  %r = zext i1 %failed to i8
  ret i8 %r
}

define i8 @tgt() {
  %p = call ptr @malloc(i64 4)
  call void @free(ptr %p) memory(argmem: read)
  ret i8 1
}
