; verdict: not proved
define void @src(ptr %p) {
  %w = call {ptr} @wrap(ptr %p)
  %q = extractvalue {ptr} %w, 0
  store i8 0, ptr %q
  ret void
}

define void @tgt(ptr readonly %p) {
  %w = call {ptr} @wrap(ptr %p)
  %q = extractvalue {ptr} %w, 0
  store i8 0, ptr %q
  ret void
}

declare {ptr} @wrap(ptr) memory(none) nounwind willreturn
