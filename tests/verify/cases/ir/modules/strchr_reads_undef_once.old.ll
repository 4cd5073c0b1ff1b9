; verdict: not proved
define ptr @f() {
  %r = call ptr @strchr(ptr @E, i32 undef)
  ret ptr %r
}

@E = constant [1 x i8] c"\00"
declare ptr @strchr(ptr, i32)
