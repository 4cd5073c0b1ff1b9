define void @f(i1 noundef %c) norecurse {
  br i1 %c, label %a, label %b
a:
  call void @g()
  ret void
b:
  ret void
}

define void @g() nocallback {
  call void @f(i1 false)
  ret void
}
