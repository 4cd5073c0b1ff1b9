; verdict: not proved
define i8 @src() {
  %f = freeze i8 poison
  %r = call i8 @event(i8 %f)
  %d = sub i8 %r, %f
  udiv i8 1, %d
  ret i8 0
}

define i8 @tgt() {
  %r = call i8 @event(i8 0)
  ret i8 1
}

declare i8 @event(i8)
