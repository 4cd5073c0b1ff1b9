; verdict: not proved
@x = external global i8, align 1

define ptr @f() {
  ret ptr @x
}
