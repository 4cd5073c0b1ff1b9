; verdict: not proved
define void @f() {
  ret void
}

declare extern_weak i8 @sp() speculatable memory(none) nounwind willreturn
