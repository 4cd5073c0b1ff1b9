; verdict: not proved
define ptr @src() {
  ret ptr @one
}

define ptr @tgt() {
  ret ptr @twin
}

@one = private unnamed_addr constant [2 x i8] c"x\00"
@twin = private unnamed_addr constant [2 x i8] c"x\00"
