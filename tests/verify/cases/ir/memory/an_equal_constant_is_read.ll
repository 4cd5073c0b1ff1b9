; verdict: proved
define i8 @src() {
  %r = load i8, ptr @one
  ret i8 %r
}

define i8 @tgt() {
  %r = load i8, ptr @twin
  ret i8 %r
}

@one = private unnamed_addr constant [2 x i8] c"x\00"
@twin = private unnamed_addr constant [2 x i8] c"x\00"
