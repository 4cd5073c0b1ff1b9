; verdict: not proved
define i1 @src() {
  ret i1 true
}

define i1 @tgt() {
  %r = icmp eq ptr @one, @twin
  ret i1 %r
}

@one = private unnamed_addr constant [2 x i8] c"x\00"
@twin = private unnamed_addr constant [2 x i8] c"x\00"
