; verdict: not proved
; reversed: proved
; A callee may compare the two members.
declare void @use({i8, i8})

define void @src({i8, i8} %s) {
  call void @use({i8, i8} %s)
  ret void
}

define void @tgt({i8, i8} %s) {
  %b = extractvalue {i8, i8} %s, 1
  %t = insertvalue {i8, i8} %s, i8 %b, 1
  call void @use({i8, i8} %t)
  ret void
}
