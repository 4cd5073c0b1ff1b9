declare i32 @read(ptr) memory(read) nounwind willreturn

define i32 @f() {
  %a = alloca i32
  %r = call i32 @read(ptr %a)
  call void @llvm.lifetime.start.p0(ptr %a)
  ret i32 %r
}
