define internal fastcc void @f(i1 noundef %c) {
  br i1 %c, label %a, label %b
a:
  call void @g()
  ret void
b:
  ret void
}

define internal void @g() {
  call void @f(i1 false)
  ret void
}
