; verdict: proved
define void @src() nounwind {
  call void @f()
  ret void
}

define void @tgt() nounwind {
  call void @f() nounwind
  ret void
}

declare void @f()
