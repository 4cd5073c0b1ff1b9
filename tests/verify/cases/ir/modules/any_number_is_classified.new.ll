target triple = "x86_64-unknown-linux-gnu"
declare i32 @isdigit(i32)
define void @f(i32 noundef %x) {
  call i32 @isdigit(i32 %x)
  ret void
}
