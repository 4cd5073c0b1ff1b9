; verdict: not proved
define i8 @f() {
  %x = freeze i8 poison
  store i8 %x, ptr @cell
  %r = call i8 @next()
  %d = sub i8 %r, %x
  udiv i8 1, %d
  ret i8 0
}

declare i8 @next()
@cell = global ptr null
