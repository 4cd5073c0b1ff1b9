; verdict: not proved
define i8 @src(ptr noundef %p, ptr noundef %q, ptr noundef %m) {
  %i = ptrtoint ptr %q to i64
  %j = ptrtoint ptr %p to i64
  %d = sub i64 %i, %j
  %z = getelementptr i8, ptr %p, i64 %d
  store i64 %i, ptr %m, align 8
  %x = load ptr, ptr %m, align 8
  %v = load i8, ptr %x, align 1
  ret i8 %v
}

define i8 @tgt(ptr noundef %p, ptr noundef %q, ptr noundef %m) {
  %i = ptrtoint ptr %q to i64
  %j = ptrtoint ptr %p to i64
  %d = sub i64 %i, %j
  %z = getelementptr i8, ptr %p, i64 %d
  store ptr %z, ptr %m, align 8
  %x = load ptr, ptr %m, align 8
  %v = load i8, ptr %x, align 1
  ret i8 %v
}
