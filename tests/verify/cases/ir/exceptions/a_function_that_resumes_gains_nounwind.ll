; verdict: not proved
; reversed: proved
define void @src({ ptr, i32 } %e) personality ptr @__gxx_personality_v0 {
  resume { ptr, i32 } %e
}

define void @tgt({ ptr, i32 } %e) nounwind personality ptr @__gxx_personality_v0 {
  resume { ptr, i32 } %e
}

declare void @f()
declare i32 @__gxx_personality_v0(...)
@int = external constant ptr
@long = external constant ptr
