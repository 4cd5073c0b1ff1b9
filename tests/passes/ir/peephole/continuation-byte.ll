; RUN: burnish opt %s -o - --passes peephole --raw 2>&1 | filecheck %s
; A test of the two top bits of a widened byte is one signed comparison of the byte.

; CHECK-LABEL: define i1 @f
; CHECK-NOT: zext
; CHECK: %test = icmp slt i8 %byte, -64
; CHECK-NEXT: ret i1 %test
define i1 @f(i8 %byte) {
  %wide = zext i8 %byte to i32
  %top = and i32 %wide, 192
  %test = icmp eq i32 %top, 128
  ret i1 %test
}

; Where the masked value has another user, the rule saves nothing.
; CHECK-LABEL: define i1 @shared
; CHECK: %test = icmp eq i32 %top, 128
define i1 @shared(i8 %byte, ptr %out) {
  %wide = zext i8 %byte to i32
  %top = and i32 %wide, 192
  store i32 %top, ptr %out
  %test = icmp eq i32 %top, 128
  ret i1 %test
}

; CHECK: the rule 'continuation-byte' made this expression cheaper
