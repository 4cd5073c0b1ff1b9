; verdict: not proved
define ptr @f() {
  %r = call ptr @malloc(i64 4)
  ret ptr %r
}

declare ptr @malloc(i64)
