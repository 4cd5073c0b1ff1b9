; verdict: not proved
define void @src(i1 noundef %c) {
e:
  br label %o
o:
  br label %in
in:
  br i1 %c, label %in, label %l
l:
  br i1 false, label %o, label %x
x:
  ret void
}

define void @tgt(i1 noundef %c) {
e:
  br label %o
o:
  br label %in
in:
  br i1 %c, label %in, label %l
l:
  br i1 false, label %o, label %x, !llvm.loop !1
x:
  ret void
}

!1 = distinct !{!1, !2}
!2 = !{!"llvm.loop.mustprogress"}
