define void @f(ptr initializes((0, 1)) %p) personality ptr @pers {
  invoke void @g(ptr initializes((0, 1)) %p) to label %a unwind label %b
a:
  ret void
b:
  %l = landingpad { ptr, i32 } catch ptr null
  ret void
}

declare void @g(ptr)
declare i32 @pers(...)
