define ptr @f() {
  ret ptr @K
}

@K = external global i8
