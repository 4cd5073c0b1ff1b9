; verdict: refuted
define i8 @src() {
  %p = call ptr @malloc(i64 1)
  store i8 1, ptr %p
  %r = load i8, ptr %p
  call void @free(ptr %p)
  ret i8 %r
}

define i8 @tgt() {
  ret i8 2
}

declare ptr @malloc(i64)
declare void @free(ptr)
