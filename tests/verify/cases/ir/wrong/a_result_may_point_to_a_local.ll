; verdict: not proved
define i32 @src() {
  %q = alloca i32, align 4
  %r = call ptr @box(ptr %q)
  %x = load ptr, ptr %r, align 8
  store i32 1, ptr %q, align 4
  store i32 2, ptr %x, align 4
  %v = load i32, ptr %q, align 4
  ret i32 %v
}

define i32 @tgt() {
  %q = alloca i32, align 4
  %r = call ptr @box(ptr %q)
  %x = load ptr, ptr %r, align 8
  store i32 1, ptr %q, align 4
  store i32 2, ptr %x, align 4
  %v = load i32, ptr %q, align 4
  ret i32 1
}

declare noundef ptr @box(ptr) nounwind willreturn memory(inaccessiblemem: readwrite)
