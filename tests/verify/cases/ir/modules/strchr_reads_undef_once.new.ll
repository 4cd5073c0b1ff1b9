define ptr @f() {
  ret ptr getelementptr (i8, ptr @E, i64 -1)
}

@E = constant [1 x i8] c"\00"
declare ptr @strchr(ptr, i32)
