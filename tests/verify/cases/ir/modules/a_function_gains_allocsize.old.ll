; verdict: not proved
define ptr @f(ptr %p, i64 %n) {
  ret ptr %p
}
