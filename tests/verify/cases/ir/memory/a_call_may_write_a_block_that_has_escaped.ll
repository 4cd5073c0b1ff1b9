; verdict: not proved
; reversed: not proved
define ptr @src() {
  %p = call ptr @make()
  store ptr %p, ptr @kept
  store i8 3, ptr %p
  call void @f()
  ret ptr %p
}

define ptr @tgt() {
  %p = call ptr @make()
  store ptr %p, ptr @kept
  call void @f()
  store i8 3, ptr %p
  ret ptr %p
}

declare noalias ptr @make()
declare void @f() willreturn nounwind
@kept = global ptr null
