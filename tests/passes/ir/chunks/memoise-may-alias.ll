; RUN: burnish opt %s -o - --passes chunks --raw 2>&1 | filecheck %s
; The store may write what the inner loop reads. The loop notes the range that it reads, and the store tests it.

; CHECK-LABEL: define void @f
; CHECK: %valid = alloca i1
; CHECK-LABEL: inner:
; CHECK: call i64 @llvm.umin.i64
; CHECK: call i64 @llvm.umax.i64
; CHECK-LABEL: latch:
; CHECK: icmp ule i64
; CHECK: icmp uge i64
; CHECK: store i1 %{{.*}}, ptr %valid
; CHECK-NEXT: store double %{{.*}}, ptr %to
; CHECK: it now runs again only when a store changes what it read

define void @f(ptr %in, ptr %out, i64 %n) {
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
