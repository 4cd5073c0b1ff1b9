; verdict: not proved
define void @f(ptr %p) {
  call void @show(ptr swiftself %p)
  ret void
}

declare void @show(ptr)
