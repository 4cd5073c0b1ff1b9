target triple = "x86_64-unknown-linux-gnu"
declare i64 @strlen(ptr)
declare ptr @strcpy(ptr, ptr)
declare ptr @stpcpy(ptr, ptr)
define void @f(ptr noundef %to, ptr noundef %from) {
  call ptr @stpcpy(ptr %to, ptr %from) noreturn
  ret void
}
