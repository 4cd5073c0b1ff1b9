; The least of four 4-bit numbers, by a chain and by a tree of comparators.
;
;   burnish analyze faults examples/faults/minimum.ll --distance l1
;
; A flip in any comparator's result moves the minimum by at most 8.

define i4 @chain(i4 %a, i4 %b, i4 %c, i4 %d) {
  %ab = call i4 @llvm.umin.i4(i4 %a, i4 %b)
  %abc = call i4 @llvm.umin.i4(i4 %ab, i4 %c)
  %abcd = call i4 @llvm.umin.i4(i4 %abc, i4 %d)
  ret i4 %abcd
}

define i4 @tree(i4 %a, i4 %b, i4 %c, i4 %d) {
  %ab = call i4 @llvm.umin.i4(i4 %a, i4 %b)
  %cd = call i4 @llvm.umin.i4(i4 %c, i4 %d)
  %abcd = call i4 @llvm.umin.i4(i4 %ab, i4 %cd)
  ret i4 %abcd
}
