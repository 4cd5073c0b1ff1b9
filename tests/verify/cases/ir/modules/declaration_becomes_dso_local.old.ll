; verdict: not proved
define ptr @f() {
  ret ptr @K
}

@K = external global i8
