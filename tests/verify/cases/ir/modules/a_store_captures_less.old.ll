; verdict: not proved
define void @f(ptr %p) {
  store ptr %p, ptr @cell
  ret void
}

@cell = global ptr null
