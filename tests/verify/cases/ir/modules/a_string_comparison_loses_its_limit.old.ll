; verdict: not proved
target triple = "x86_64-unknown-linux-gnu"
@text = constant [2 x i8] c"a\00"
declare i64 @strlen(ptr)
declare i32 @strcmp(ptr, ptr)
declare i32 @strncmp(ptr, ptr, i64)
define i1 @f(ptr noundef %p) {
  %order = call i32 @strncmp(ptr %p, ptr @text, i64 9)
  %same = icmp eq i32 %order, 0
  ret i1 %same
}
