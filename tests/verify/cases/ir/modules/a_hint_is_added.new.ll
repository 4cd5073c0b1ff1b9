define void @f(ptr %p) noinline "frame-pointer"="all" {
  call void @g() cold
  ret void
}

declare void @g()
