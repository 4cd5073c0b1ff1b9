define void @f(ptr %p) {
  call void @show(ptr byval(i8) align 8 %p)
  ret void
}

declare void @show(ptr)
