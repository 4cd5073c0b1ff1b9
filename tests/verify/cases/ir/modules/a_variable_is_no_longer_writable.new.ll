define void @f(ptr %p) {
  %q = load ptr, ptr @w
  store i8 0, ptr %q
  ret void
}

@v = constant i8 1
@w = global ptr @v
