; verdict: not proved
define ptr @f() {
  %a = alloca i8
  ret ptr %a
}
