; verdict: not proved
@key = internal constant i8 1, align 64
@table = internal constant ptr @key
declare void @use(ptr)

define void @f() {
  call void @use(ptr @table)
  ret void
}
