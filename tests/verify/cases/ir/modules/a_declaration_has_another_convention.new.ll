define void @f(ptr %p) {
  call void @h()
  ret void
}

declare fastcc void @h()
