; verdict: proved
@first = private unnamed_addr constant [4 x i8] c"one\00"
@second = private unnamed_addr constant [4 x i8] c"two\00"
@table = internal constant [2 x ptr] [ptr @first, ptr @second]
declare i32 @strcmp(ptr, ptr) memory(read) nounwind willreturn

define i32 @src(ptr noundef %text) {
  %entry = getelementptr ptr, ptr @table, i64 1
  %name = load ptr, ptr %entry
  %r = call i32 @strcmp(ptr noundef %text, ptr noundef %name)
  ret i32 %r
}

define i32 @tgt(ptr noundef %text) {
  %r = call i32 @strcmp(ptr noundef %text, ptr noundef @second)
  ret i32 %r
}
