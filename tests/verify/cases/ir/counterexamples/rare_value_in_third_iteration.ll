; verdict: refuted
; Loops are unrolled.

define i32 @src(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i32 %i
  %v = load i32, ptr %at, !noundef !0
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i32 0
}

define i32 @tgt(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i32, ptr %p, i32 %i
  %v = load i32, ptr %at, !noundef !0
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %m = mul i32 %v, 3
  %rare = icmp eq i32 %m, 370370367
  %third = icmp eq i32 %i, 2
  %both = and i1 %rare, %third
  %r = zext i1 %both to i32
  ret i32 %r
}

!0 = !{}
