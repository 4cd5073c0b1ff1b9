define void @f(ptr %p) {
  store ptr %p, ptr @cell, !captures !{!"address"}
  ret void
}

@cell = global ptr null
