; verdict: not proved
define void @src() {
  ret void
}

define void @tgt() {
  %p = call ptr @local()
  %x = load i8, ptr %p
  ret void
}

define internal ptr @local() {
  %own = alloca i8
  ret ptr %own
}
