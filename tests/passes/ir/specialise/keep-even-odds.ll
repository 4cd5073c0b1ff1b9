; RUN: burnish opt %s -o - --passes specialise --raw 2>&1 | filecheck %s
; Neither divisor is likely, so the loop is not copied.

; CHECK-LABEL: define i32 @f
; CHECK-NOT: icmp eq
; CHECK-COUNT-1: urem
; CHECK-NOT: urem

define i32 @f(ptr %words, i64 %n, i1 %is_rare) {
entry:
  %divisor = select i1 %is_rare, i32 9, i32 7, !prof !0
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %sum.next, %loop ]
  %from = getelementptr i32, ptr %words, i64 %i
  %word = load i32, ptr %from
  %rest = urem i32 %word, %divisor
  %sum.next = add i32 %sum, %rest
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %sum.next
}

!0 = !{!"branch_weights", i32 1, i32 1}
