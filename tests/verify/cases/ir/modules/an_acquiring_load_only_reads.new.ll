define i8 @f(ptr %p) memory(argmem: read) {
  %x = load atomic i8, ptr %p acquire, align 1
  ret i8 %x
}
