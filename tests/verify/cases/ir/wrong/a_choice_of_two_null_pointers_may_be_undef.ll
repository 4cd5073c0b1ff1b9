; verdict: refuted
; Where %p is null, %either is well defined although %c is undef.
declare void @use(ptr)

define void @src(ptr noalias noundef %p, i1 %c) {
  %either = select i1 %c, ptr %p, ptr null
  call void @use(ptr noundef %either)
  ret void
}

define void @tgt(ptr noalias noundef %p, i1 %c) {
  %either = select i1 %c, ptr %p, ptr null
  call void @use(ptr noundef %either)
  br i1 %c, label %then, label %else
then:
  br label %else
else:
  ret void
}
