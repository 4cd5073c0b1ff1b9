; verdict: not refuted
@text = constant [2 x i8] c"ab"

declare ptr @memchr(ptr, i32, i64)

define i1 @src(i32 %c) {
  %found = call ptr @memchr(ptr @text, i32 %c, i64 2)
  %is_first = icmp eq ptr %found, @text
  ret i1 %is_first
}

define i1 @tgt(i32 %c) {
  %byte = trunc i32 %c to i8
  %is_first = icmp eq i8 %byte, 97
  ret i1 %is_first
}
