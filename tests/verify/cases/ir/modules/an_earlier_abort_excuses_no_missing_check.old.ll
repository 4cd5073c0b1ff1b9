; verdict: refuted
define i8 @f() {
  %p = call ptr @malloc(i64 1)
  %c = icmp eq ptr %p, null
  br i1 %c, label %x, label %y
x:
  call void @abort()
  unreachable
y:
  call void @g()
  %q = call ptr @malloc(i64 1)
  %d = icmp eq ptr %q, null
  br i1 %d, label %e, label %k
e:
  ret i8 1
k:
  store i8 0, ptr %q
  ret i8 0
}

declare void @g()
declare void @abort() noreturn nounwind
declare ptr @malloc(i64)
