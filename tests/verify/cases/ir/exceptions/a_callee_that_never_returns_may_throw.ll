; verdict: not proved
define void @src(ptr %p) personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
done:
  ret void
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  ret void
}

define void @tgt(ptr %p) personality ptr @__gxx_personality_v0 {
  invoke void @f() to label %done unwind label %pad
done:
  ret void
pad:
  %e = landingpad { ptr, i32 } catch ptr null
  unreachable
}

declare void @f() noreturn
declare i32 @__gxx_personality_v0(...)
@int = external constant ptr
@long = external constant ptr
