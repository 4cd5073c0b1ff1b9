; verdict: not refuted
define void @f(ptr %p) {
  %h = load ptr, ptr @table
  call void %h()
  ret void
}

declare void @h() memory(none)
@table = constant ptr @h
