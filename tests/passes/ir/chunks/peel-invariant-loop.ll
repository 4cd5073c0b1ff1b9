; RUN: burnish opt %s -o - --passes chunks --raw 2>&1 | filecheck %s
; The inner loop reads only a `noalias` array. It stays in the peeled first iteration, and leaves the loop.

; CHECK-LABEL: define void @f
; CHECK-COUNT-1: fadd double
; CHECK-NOT: fadd double
; CHECK: this inner loop gives the same result on every iteration of the loop at %outer; it now runs once

define void @f(ptr noalias %in, ptr %out, i64 %n) {
entry:
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  br label %inner
inner:
  %k = phi i64 [ 0, %outer ], [ %k.next, %inner ]
  %sum = phi double [ 0.0, %outer ], [ %sum.next, %inner ]
  %from = getelementptr double, ptr %in, i64 %k
  %term = load double, ptr %from
  %sum.next = fadd double %sum, %term
  %k.next = add i64 %k, 1
  %more = icmp ult i64 %k.next, %n
  br i1 %more, label %inner, label %latch
latch:
  %to = getelementptr double, ptr %out, i64 %i
  store double %sum.next, ptr %to
  %i.next = add i64 %i, 1
  %again = icmp ult i64 %i.next, %n
  br i1 %again, label %outer, label %done
done:
  ret void
}
