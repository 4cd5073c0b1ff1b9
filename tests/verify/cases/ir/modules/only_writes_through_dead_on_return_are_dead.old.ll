; verdict: not proved
define void @f(ptr dead_on_return %p) {
  %c = icmp eq ptr %p, @cell
  load i8, ptr %p
  call void @llvm.assume(i1 %c)
  store i8 1, ptr @cell
  ret void
}

@cell = global ptr null
