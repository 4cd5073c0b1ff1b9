define void @f() personality ptr @q {
  invoke void @v() to label %a unwind label %b
a:
  ret void
b:
  %l = landingpad { ptr, i32 } catch ptr @G
  ret void
}

define internal i32 @q(...) {
  ret i32 2
}

declare void @v()
@G = global i8 0
