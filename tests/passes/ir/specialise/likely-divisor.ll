; RUN: burnish opt %s -o - --passes specialise --raw 2>&1 | filecheck %s
; The divisor is nearly always 7. A frozen test leads to a copy of the loop that knows so.

; CHECK-LABEL: define i32 @f
; CHECK: [[TEST:%.*]] = icmp eq i32 %divisor, 7
; CHECK-NEXT: freeze i1 [[TEST]]
; CHECK: br i1 %{{.*}}, label %fast, label %plain
; CHECK: urem i32 %word, %divisor
; CHECK: urem i32 %{{.*}}, 7
; CHECK: this divisor is likely 7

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

!0 = !{!"branch_weights", i32 1, i32 2000}
