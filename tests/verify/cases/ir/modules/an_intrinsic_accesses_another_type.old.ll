; verdict: not proved
define i64 @f(ptr %p) {
  %r = call i64 @llvm.aarch64.ldxr.p0(ptr elementtype(i8) %p)
  ret i64 %r
}
