; verdict: not proved
define void @f(ptr %p) {
  %a = alloca i8
  call void @show(ptr %a)
  ret void
}

declare void @show(ptr)
