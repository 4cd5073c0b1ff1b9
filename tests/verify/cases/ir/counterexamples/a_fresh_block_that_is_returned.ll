; verdict: refuted
define ptr @src() {
  %block = call noalias ptr @allocate()
  store i8 1, ptr %block
  ret ptr %block
}

define ptr @tgt() {
  %block = call noalias ptr @allocate()
  store i8 2, ptr %block
  ret ptr %block
}

declare ptr @allocate()
