; verdict: not proved
define void @f() {
  call void @llvm.trap()
  unreachable
}
