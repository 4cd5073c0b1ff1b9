define ptr @f(ptr %p, i64 %n) allocsize(1) {
  ret ptr %p
}
