define void @f() {
  call void @llvm.trap() "trap-func-name"="stop"
  unreachable
}
