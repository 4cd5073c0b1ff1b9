define dereferenceable(1) ptr @f() {
  %a = alloca i8
  ret ptr %a
}
