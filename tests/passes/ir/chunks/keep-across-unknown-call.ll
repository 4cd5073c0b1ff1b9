; RUN: burnish opt %s -o - --passes chunks --raw 2>&1 | filecheck %s
; Unknown code may set the rounding mode, so the sum is not the same in each iteration, although it reads no memory.

; CHECK-LABEL: define void @f
; CHECK-NOT: alloca
; CHECK-COUNT-1: fadd double
; CHECK-NOT: fadd double
; CHECK-NOT: it now runs

declare void @unknown()

define void @f(ptr %in, ptr %out, i64 %n) {
entry:
  br label %outer
outer:
  %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
  br label %inner
inner:
  %k = phi i64 [ 0, %outer ], [ %k.next, %inner ]
  %sum = phi double [ 0.0, %outer ], [ %sum.next, %inner ]
  %term = uitofp i64 %k to double
  %sum.next = fadd double %sum, %term
  %k.next = add i64 %k, 1
  %more = icmp ult i64 %k.next, %n
  br i1 %more, label %inner, label %latch
latch:
  %to = getelementptr double, ptr %out, i64 %i
  store double %sum.next, ptr %to
  call void @unknown()
  %i.next = add i64 %i, 1
  %again = icmp ult i64 %i.next, %n
  br i1 %again, label %outer, label %done
done:
  ret void
}
