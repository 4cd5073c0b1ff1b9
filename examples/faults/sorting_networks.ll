; Two networks that sort four 4-bit numbers, and each comparator's two results as fault sites.
;
;   burnish analyze faults examples/faults/sorting_networks.ll --distance l1
;   burnish analyze faults examples/faults/sorting_networks.ll --distance hamming
;
; No comparator increases an L1 distance, so there every site has radius 8. In bits, the earlier sites are the worse:
; a number that changes its rank displaces others.

declare void @sorted(i4, i4, i4, i4)

; Five comparators in three layers.
define void @batcher(i4 %a, i4 %b, i4 %c, i4 %d) {
  %low1 = call i4 @llvm.umin.i4(i4 %a, i4 %b)
  %high1 = call i4 @llvm.umax.i4(i4 %a, i4 %b)
  %low2 = call i4 @llvm.umin.i4(i4 %c, i4 %d)
  %high2 = call i4 @llvm.umax.i4(i4 %c, i4 %d)
  %low3 = call i4 @llvm.umin.i4(i4 %low1, i4 %low2)
  %high3 = call i4 @llvm.umax.i4(i4 %low1, i4 %low2)
  %low4 = call i4 @llvm.umin.i4(i4 %high1, i4 %high2)
  %high4 = call i4 @llvm.umax.i4(i4 %high1, i4 %high2)
  %low5 = call i4 @llvm.umin.i4(i4 %low4, i4 %high3)
  %high5 = call i4 @llvm.umax.i4(i4 %low4, i4 %high3)
  call void @sorted(i4 %low3, i4 %low5, i4 %high5, i4 %high4)
  ret void
}

; Six comparators in five layers.
define void @bubble(i4 %a, i4 %b, i4 %c, i4 %d) {
  %low1 = call i4 @llvm.umin.i4(i4 %a, i4 %b)
  %high1 = call i4 @llvm.umax.i4(i4 %a, i4 %b)
  %low2 = call i4 @llvm.umin.i4(i4 %high1, i4 %c)
  %high2 = call i4 @llvm.umax.i4(i4 %high1, i4 %c)
  %low3 = call i4 @llvm.umin.i4(i4 %high2, i4 %d)
  %high3 = call i4 @llvm.umax.i4(i4 %high2, i4 %d)
  %low4 = call i4 @llvm.umin.i4(i4 %low1, i4 %low2)
  %high4 = call i4 @llvm.umax.i4(i4 %low1, i4 %low2)
  %low5 = call i4 @llvm.umin.i4(i4 %high4, i4 %low3)
  %high5 = call i4 @llvm.umax.i4(i4 %high4, i4 %low3)
  %low6 = call i4 @llvm.umin.i4(i4 %low4, i4 %low5)
  %high6 = call i4 @llvm.umax.i4(i4 %low4, i4 %low5)
  call void @sorted(i4 %low6, i4 %high6, i4 %high5, i4 %high3)
  ret void
}
