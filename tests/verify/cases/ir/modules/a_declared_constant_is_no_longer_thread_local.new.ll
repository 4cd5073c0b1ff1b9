@x = external constant i32

define ptr @f() {
  ret ptr @x
}
