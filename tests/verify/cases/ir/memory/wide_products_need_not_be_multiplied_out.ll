; verdict: proved
define i64 @src(i64 %x, i64 %y) {
  %a = xor i64 %x, -1
  %b = add i64 %a, 1
  %r = mul i64 %b, %y
  ret i64 %r
}

define i64 @tgt(i64 %x, i64 %y) {
  %b = sub i64 0, %x
  %r = mul i64 %y, %b
  ret i64 %r
}
