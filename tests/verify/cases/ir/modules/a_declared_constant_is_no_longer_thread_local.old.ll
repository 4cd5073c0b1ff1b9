; verdict: not proved
@x = external thread_local constant i32

define ptr @f() {
  ret ptr @x
}
