; RUN: burnish opt %s -o - --passes closed-forms --raw 2>&1 | filecheck %s
; A loop that adds up the bits of a word is a population count. The word is frozen, since it may be undef.

; CHECK-LABEL: define i32 @f
; CHECK: [[WORD:%.*]] = freeze i32 %x
; CHECK-NEXT: [[COUNT:%.*]] = call i32 @llvm.ctpop.i32(i32 [[WORD]])
; CHECK-NOT: phi
; CHECK: ret i32 [[COUNT]]
; CHECK: it is now ctpop(x)

define i32 @f(i32 %x) {
entry:
  br label %loop
loop:
  %word = phi i32 [ %x, %entry ], [ %rest, %loop ]
  %count = phi i32 [ 0, %entry ], [ %count.next, %loop ]
  %bit = and i32 %word, 1
  %count.next = add i32 %count, %bit
  %rest = lshr i32 %word, 1
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %loop, label %done
done:
  ret i32 %count.next
}
