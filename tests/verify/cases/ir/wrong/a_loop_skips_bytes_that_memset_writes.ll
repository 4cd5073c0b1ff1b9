; verdict: not proved
define void @src() {
e:
  br label %l
l:
  %i = phi i64 [0, %e], [%j, %n]
  %p = getelementptr inbounds i8, ptr @bytes, i64 %i
  %x = load i8, ptr %p
  %z = icmp eq i8 %x, 0
  br i1 %z, label %n, label %s
s:
  store i8 0, ptr %p
  br label %n
n:
  %j = add i64 %i, 1
  %c = icmp ult i64 %j, 8
  br i1 %c, label %l, label %d
d:
  ret void
}

define void @tgt() {
  call void @llvm.memset.p0.i64(ptr @bytes, i8 0, i64 8, i1 false)
  ret void
}

@bytes = global [8 x i8] zeroinitializer
