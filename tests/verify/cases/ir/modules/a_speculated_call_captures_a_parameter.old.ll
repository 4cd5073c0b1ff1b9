; verdict: not proved
define i64 @f(ptr noundef captures(none) %p) {
  ret i64 undef
}

declare i64 @a(ptr) memory(none) speculatable nounwind willreturn
