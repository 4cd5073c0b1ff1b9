; verdict: not proved
target triple = "x86_64-unknown-linux-gnu"
declare ptr @memcpy(ptr, ptr, i64)
define void @f(ptr %to, ptr %from) {
  call ptr @memcpy(ptr %to, ptr %from, i64 4) memory(argmem: readwrite)
  ret void
}
