; verdict: proved
define void @src(ptr noundef captures(none) %p, ptr noundef captures(none) %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  ret void
}

define void @tgt(ptr noundef captures(none) %p, ptr noundef captures(none) %q) {
  %a = ptrtoint ptr %p to i64
  %b = ptrtoint ptr %q to i64
  %gap = sub i64 %a, %b
  %near = icmp ult i64 %gap, 4
  br i1 %near, label %in_order, label %swapped

in_order:
  store i8 1, ptr %p
  store i8 2, ptr %q
  ret void

swapped:
  store i8 2, ptr %q
  store i8 1, ptr %p
  ret void
}
