; verdict: unknown
define void @src() {
  call i32 (ptr, ...) @printf(ptr @text)
  ret void
}

define void @tgt() {
  call i32 @puts(ptr @text)
  ret void
}

declare i32 @puts(ptr)
declare i32 @printf(ptr, ...)
@text = private unnamed_addr constant [3 x i8] c"hi\00"
