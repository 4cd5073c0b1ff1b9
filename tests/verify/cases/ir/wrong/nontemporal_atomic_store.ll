; verdict: not proved
; The hint has no defined meaning there.
!0 = !{i32 1}

define void @src(ptr %p) {
  store atomic i8 1, ptr %p release, align 1
  ret void
}

define void @tgt(ptr %p) {
  store atomic i8 1, ptr %p release, align 1, !nontemporal !0
  ret void
}
