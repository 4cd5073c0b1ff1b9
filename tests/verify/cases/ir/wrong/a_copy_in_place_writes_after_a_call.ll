; verdict: not proved
; After @unlock, another thread may own the bytes. The source writes them there only if %c is set.
declare void @unlock()

define void @src(ptr noundef %d, i64 noundef %n, i1 noundef %c) {
entry:
  call void @llvm.memset(ptr %d, i8 0, i64 %n, i1 false)
  call void @unlock()
  br label %head
head:
  %i = phi i64 [0, %entry], [%next, %latch]
  %more = icmp ult i64 %i, %n
  br i1 %more, label %body, label %done
body:
  %at = getelementptr inbounds i8, ptr %d, i64 %i
  %byte = load i8, ptr %at
  br i1 %c, label %write, label %latch
write:
  store i8 %byte, ptr %at
  br label %latch
latch:
  %next = add nuw i64 %i, 1
  br label %head
done:
  ret void
}

define void @tgt(ptr noundef %d, i64 noundef %n, i1 noundef %c) {
  call void @llvm.memset(ptr %d, i8 0, i64 %n, i1 false)
  call void @unlock()
  call void @llvm.memmove(ptr %d, ptr %d, i64 %n, i1 false)
  ret void
}
