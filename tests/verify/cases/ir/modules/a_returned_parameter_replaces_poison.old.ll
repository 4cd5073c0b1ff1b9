; verdict: not proved
define void @f(ptr noundef captures(none) %p) {
  %q = call ptr @id(ptr %p)
  call void @use(ptr poison)
  ret void
}

declare ptr @id(ptr returned)
declare void @use(ptr)
