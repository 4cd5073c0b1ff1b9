; verdict: not proved
define i8 @f(ptr %p) {
  %x = load atomic i8, ptr %p acquire, align 1
  ret i8 %x
}
