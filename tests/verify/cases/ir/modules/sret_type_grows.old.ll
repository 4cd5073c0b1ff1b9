; verdict: not proved
define void @f(ptr sret(%T) %p) {
  ret void
}

%T = type { i8 }
