; RUN: burnish opt %s -o - --passes separate --raw 2>&1 | filecheck %s
; The total may lie in the array. Behind a test of both ranges, a copy of the loop has alias scopes that say it does not.

; CHECK-LABEL: define void @f
; CHECK-DAG: freeze ptr %total
; CHECK-DAG: freeze ptr %words
; CHECK: br i1 %{{.*}}, label %fast, label %plain
; CHECK-LABEL: fast:
; CHECK-COUNT-2: call void @llvm.experimental.noalias.scope.decl
; CHECK: store i32 %{{.*}}, ptr %total, {{.*}}!alias.scope !{{[0-9]+}}, !noalias
; CHECK: the 2 arrays of this loop are likely apart

define void @f(ptr %total, ptr %words, i64 %n) {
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
