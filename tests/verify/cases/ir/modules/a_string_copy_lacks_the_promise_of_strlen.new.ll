target triple = "x86_64-unknown-linux-gnu"
declare i64 @strlen(ptr dereferenceable(8))
declare ptr @strcpy(ptr, ptr)
declare ptr @stpcpy(ptr, ptr)
define void @f(ptr noundef %to, ptr noundef %from) {
  load i64, ptr %from, align 1
  call ptr @stpcpy(ptr %to, ptr %from)
  ret void
}
