; RUN: burnish opt %s -o - --passes closed-forms --raw 2>&1 | filecheck %s
; The result depends on two words, so the loop stays.

; CHECK-LABEL: define i32 @f
; CHECK: %word = phi
; CHECK: br i1 %more, label %loop, label %done
; CHECK-NOT: it is now

define i32 @f(i32 %x, i32 %mask) {
entry:
  br label %loop
loop:
  %word = phi i32 [ %x, %entry ], [ %rest, %loop ]
  %count = phi i32 [ 0, %entry ], [ %count.next, %loop ]
  %bit = and i32 %word, %mask
  %count.next = add i32 %count, %bit
  %rest = lshr i32 %word, 1
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %loop, label %done
done:
  ret i32 %count.next
}
