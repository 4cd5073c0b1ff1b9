; verdict: not proved
define ptr @f(i64 noundef %n) {
  %m = or i64 %n, 1
  %a = alloca i8, i64 %m
  ret ptr %a
}
