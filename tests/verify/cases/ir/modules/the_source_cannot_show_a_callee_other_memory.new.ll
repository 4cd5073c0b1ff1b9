define i8 @f() {
  %x = freeze i8 poison
  store i8 0, ptr @cell
  %r = call i8 @next()
  ret i8 1
}

declare i8 @next()
@cell = global ptr null
