define void @f(ptr readonly %p) personality ptr @pers {
  invoke void @g(ptr %p) to label %a unwind label %b
a:
  ret void
b:
  %l = landingpad { ptr, i32 } catch ptr null
  %q = extractvalue { ptr, i32 } %l, 0
  store i8 1, ptr %q
  ret void
}

declare void @g(ptr) memory(none)
declare i32 @pers(...)
