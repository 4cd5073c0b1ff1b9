declare i32 @read(ptr) memory(argmem: read) nounwind willreturn

define i32 @f(ptr %p) {
  %r = call i32 @read(ptr %p), !tbaa !3
  ret i32 %r
}

!0 = !{!"root"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!2, !2, i64 0}
