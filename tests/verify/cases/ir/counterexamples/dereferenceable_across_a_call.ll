; verdict: not refuted
declare void @event()

define void @src(ptr dereferenceable(1) %p) {
  call void @event()
  ret void
}

define void @tgt(ptr dereferenceable(1) %p) {
  call void @event()
  %unused = load i8, ptr %p
  ret void
}
