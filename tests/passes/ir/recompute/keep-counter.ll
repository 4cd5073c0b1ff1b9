; RUN: burnish opt %s -o - --passes recompute --raw 2>&1 | filecheck %s
; The argument changes in every iteration, so a cache would never hit.

; CHECK-LABEL: define i32 @f
; CHECK-NOT: alloca
; CHECK-COUNT-1: call i32 @expensive(i32 %i)
; CHECK-NOT: it now runs

declare i32 @expensive(i32) memory(none) nounwind willreturn

define i32 @f(i32 %start, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  %level = phi i32 [ %start, %entry ], [ %level.next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %sum.next, %loop ]
  %result = call i32 @expensive(i32 %i)
  %sum.next = add i32 %sum, %result
  %phase = urem i32 %i, 100
  %is_due = icmp eq i32 %phase, 0
  %level.next = select i1 %is_due, i32 %sum, i32 %level
  %i.next = add i32 %i, 1
  %more = icmp ult i32 %i.next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %sum.next
}
