define void @f() {
  %r = call i8 @sp()
  ret void
}

declare extern_weak i8 @sp() speculatable memory(none) nounwind willreturn
