define ptr @f() {
  %r = call ptr @_Znwm(i64 4)
  ret ptr %r
}

declare ptr @_Znwm(i64)
