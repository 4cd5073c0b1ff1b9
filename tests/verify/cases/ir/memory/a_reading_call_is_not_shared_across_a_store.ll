; verdict: unknown
define i8 @src(i8 noundef %x) {
  %a = call i8 @read(i8 %x)
  store i32 1, ptr @a
  %b = call i8 @read(i8 %x)
  ret i8 %b
}

define i8 @tgt(i8 noundef %x) {
  %a = call i8 @read(i8 %x)
  store i32 1, ptr @a
  ret i8 %a
}

declare i8 @read(i8) memory(read) nounwind willreturn
@a = global i32 0
