%T = type { i8 }

define void @f(ptr sret(%T) %p) {
  store i8 2, ptr %p
  ret void
}
