; verdict: not refuted
define half @src(half noundef %x) "no-signed-zeros-fp-math"="true" {
  %r = select i1 true, half %x, half 1.0
  ret half %r
}

define half @tgt(half noundef %x) "no-signed-zeros-fp-math"="true" {
  %r = select nsz i1 true, half %x, half 1.0
  ret half %r
}
