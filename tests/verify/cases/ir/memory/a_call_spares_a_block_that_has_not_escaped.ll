; verdict: proved
define i8 @src() {
  %p = call ptr @make()
  store i8 3, ptr %p
  call void @f()
  %v = load i8, ptr %p
  ret i8 %v
}

define i8 @tgt() {
  %p = call ptr @make()
  store i8 3, ptr %p
  call void @f()
  ret i8 3
}

declare noalias ptr @make()
declare void @f()
@kept = global ptr null
