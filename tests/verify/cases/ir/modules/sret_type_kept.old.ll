; verdict: proved
%T = type { i8 }

define void @f(ptr sret(%T) %p) {
  %v = add i8 1, 1
  store i8 %v, ptr %p
  ret void
}
