define void @f() {
  call void @w()
  ret void
}

declare void @w() "no_caller_saved_registers"
