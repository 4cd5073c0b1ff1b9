; verdict: not refuted
; One library call may stand for another.

@line = private unnamed_addr constant [4 x i8] c"hi\0A\00"
@text = private unnamed_addr constant [3 x i8] c"hi\00"
declare i32 @printf(ptr, ...)
declare i32 @puts(ptr)

define void @src() {
  %n = call i32 (ptr, ...) @printf(ptr @line)
  ret void
}

define void @tgt() {
  %n = call i32 @puts(ptr @text)
  ret void
}
