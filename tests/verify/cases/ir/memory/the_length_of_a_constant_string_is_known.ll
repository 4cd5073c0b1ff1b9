; verdict: proved
define i64 @src() {
  %r = call i64 @strlen(ptr @text)
  ret i64 %r
}

define i64 @tgt() {
  ret i64 2
}

declare i64 @strlen(ptr)
@text = private unnamed_addr constant [3 x i8] c"hi\00"
