; verdict: unknown
define i8 @src(ptr %p) {
  %r = call i8 @peek(ptr %p)
  call void @free(ptr %p)
  ret i8 %r
}

define i8 @tgt(ptr %p) {
  call void @free(ptr %p)
  %r = call i8 @peek(ptr %p)
  ret i8 %r
}

declare i8 @peek(ptr) memory(argmem: read) nounwind willreturn
declare void @free(ptr)
