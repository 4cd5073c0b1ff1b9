; verdict: not proved
define i8 @f(i1 noundef %c) {
  %a = alloca i8
  %s = select i1 %c, ptr %a, ptr @G
  %x = call i8 @g(ptr %s)
  ret i8 %x
}

declare i8 @g(ptr) memory(read) nounwind willreturn
@G = global i8 0
