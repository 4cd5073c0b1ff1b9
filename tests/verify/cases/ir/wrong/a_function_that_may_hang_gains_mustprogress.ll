; verdict: not proved
define void @src(i8 %x) {
  %r = call i8 @hang(i8 %x)
  ret void
}

define void @tgt(i8 %x) mustprogress {
  %r = call i8 @hang(i8 %x)
  ret void
}

declare i8 @hang(i8) nounwind memory(none)
