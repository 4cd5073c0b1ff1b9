; verdict: not proved
define void @f(ptr %p) {
  call void asm sideeffect "nop", ""() memory(none) nounwind willreturn
  ret void
}
