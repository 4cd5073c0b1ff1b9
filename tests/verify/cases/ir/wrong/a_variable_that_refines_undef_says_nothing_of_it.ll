; verdict: refuted
; %kept is always 0, and refines the source's variable. That is undef, as %copy is, so %divisor may be 0.
define i8 @src(i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [0, %entry], [%next, %loop]
  %kept = phi i8 [undef, %entry], [%again, %loop]
  %again = or i8 %kept, 0
  %next = add i8 %i, 1
  %more = icmp ult i8 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i8 %again
}

define i8 @tgt(i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [0, %entry], [%next, %loop]
  %kept = phi i8 [0, %entry], [%again, %loop]
  %copy = phi i8 [undef, %entry], [%copied, %loop]
  %again = or i8 %kept, 0
  %copied = or i8 %copy, 0
  %divisor = add i8 %copy, 1
  %quotient = udiv i8 1, %divisor
  %next = add i8 %i, 1
  %more = icmp ult i8 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i8 %again
}
