define i32 @f(ptr writable dereferenceable_or_null(4) %p) {
  %v = load i32, ptr %p, align 1
  ret i32 %v
}
