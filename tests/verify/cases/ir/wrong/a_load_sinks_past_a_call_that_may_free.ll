; verdict: not proved
define i8 @src(ptr %p) {
  %x = load i8, ptr %p
  call void @keeper()
  ret i8 %x
}

define i8 @tgt(ptr %p) {
  call void @keeper()
  %x = load i8, ptr %p
  ret i8 %x
}

declare void @keeper() memory(inaccessiblemem: readwrite)
