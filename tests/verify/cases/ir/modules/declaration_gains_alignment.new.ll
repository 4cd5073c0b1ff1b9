target datalayout = "Fn8"

define i64 @f() {
  %c = ptrtoint ptr @w to i64
  ret i64 %c
}

declare void @w() align 16
