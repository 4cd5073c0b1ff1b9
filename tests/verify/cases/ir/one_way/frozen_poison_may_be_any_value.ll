; verdict: proved
define i2 @src(i2 %x, i2 %y) {
  %test = icmp ult i2 %y, poison
  %chosen = select i1 %test, i2 poison, i2 %x
  %unused = freeze i2 %x
  %frozen = freeze i2 %chosen
  %r = or i2 %y, %frozen
  ret i2 %r
}

define i2 @tgt(i2 %x, i2 %y) {
  %test = icmp ult i2 %y, 1
  %chosen = select i1 %test, i2 1, i2 %x
  %unused = freeze i2 %chosen
  %frozen = freeze i2 %chosen
  %r = or i2 %y, %frozen
  ret i2 %r
}
