; verdict: not proved
define void @f(ptr %ap, ...) {
  call void @llvm.va_start.p0(ptr %ap)
  call void @use(ptr %ap)
  call void @llvm.va_end.p0(ptr %ap)
  ret void
}

declare void @use(ptr)
