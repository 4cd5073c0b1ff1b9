define i64 @f(ptr noundef captures(none) %p) {
  %i = call i64 @a(ptr %p)
  %z = freeze i64 %i
  ret i64 %z
}

declare i64 @a(ptr) memory(none) speculatable nounwind willreturn
