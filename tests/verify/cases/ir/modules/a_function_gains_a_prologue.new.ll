define void @f(ptr %p) prologue i16 2831 {
  ret void
}
