define void @f(i8 noundef %n) {
e:
  %h = call noundef i8 @hid()
  %g = icmp ult i8 0, %n
  br i1 %g, label %l, label %x
l:
  %i = phi i8 [0, %e], [%j, %l]
  call void @show(i8 %h)
  %j = add i8 %i, 1
  %c = icmp ult i8 %j, %n
  br i1 %c, label %l, label %x
x:
  ret void
}

declare i8 @hid() memory(inaccessiblemem: read) nounwind willreturn
declare void @show(i8)
