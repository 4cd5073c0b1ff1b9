; RUN: burnish opt %s -o - --passes separate --raw 2>&1 | filecheck %s
; A `noalias` argument needs no test.

; CHECK-LABEL: define void @f
; CHECK-NOT: freeze
; CHECK-NOT: alias.scope

define void @f(ptr noalias %total, ptr %words, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %from = getelementptr inbounds i32, ptr %words, i64 %i
  %word = load i32, ptr %from
  %old = load i32, ptr %total
  %new = add i32 %old, %word
  store i32 %new, ptr %total
  %i.next = add nuw nsw i64 %i, 1
  %more = icmp slt i64 %i.next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
