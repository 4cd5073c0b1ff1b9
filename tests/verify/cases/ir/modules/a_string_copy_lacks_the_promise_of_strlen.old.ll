; verdict: not proved
target triple = "x86_64-unknown-linux-gnu"
declare i64 @strlen(ptr dereferenceable(8))
declare ptr @strcpy(ptr, ptr)
declare ptr @stpcpy(ptr, ptr)
define void @f(ptr noundef %to, ptr noundef %from) {
  call ptr @strcpy(ptr %to, ptr %from)
  ret void
}
