; verdict: not proved
define ptr @f() {
  ret ptr @K
}

@K = external dllimport global i8
