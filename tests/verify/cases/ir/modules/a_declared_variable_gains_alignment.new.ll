@x = external global i8, align 64

define ptr @f() {
  ret ptr @x
}
