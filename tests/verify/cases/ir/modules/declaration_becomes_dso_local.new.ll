define ptr @f() {
  ret ptr @K
}

@K = external dso_local global i8
