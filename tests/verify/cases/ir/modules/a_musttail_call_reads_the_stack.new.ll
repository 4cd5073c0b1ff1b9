define void @f(ptr %p) {
  %a = alloca i8
  musttail call void @show(ptr %a)
  ret void
}

declare void @show(ptr)
