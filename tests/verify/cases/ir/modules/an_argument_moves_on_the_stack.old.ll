; verdict: not proved
define void @f(ptr %p) {
  call void @show(ptr byval(i8) align 16 %p)
  ret void
}

declare void @show(ptr)
