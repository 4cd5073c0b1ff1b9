; verdict: proved
; reversed: proved
define void @src(ptr %p) personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
done:
  ret void
pad:
  %e = landingpad { ptr, i32 } cleanup
  store i8 1, ptr %p
  store i8 0, ptr %p
  resume { ptr, i32 } %e
}

define void @tgt(ptr %p) personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
done:
  ret void
pad:
  %e = landingpad { ptr, i32 } cleanup
  store i8 0, ptr %p
  resume { ptr, i32 } %e
}

declare void @f()
declare i32 @__gxx_personality_v0(...)
@int = external constant ptr
@long = external constant ptr
