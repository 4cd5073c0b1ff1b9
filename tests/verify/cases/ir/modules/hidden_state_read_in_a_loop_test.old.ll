; verdict: not proved
define void @f(i8 noundef %n) {
e:
  br label %l
l:
  %i = phi i8 [0, %e], [%j, %b]
  %h = call noundef i8 @hid()
  %c = icmp ult i8 %i, %n
  br i1 %c, label %b, label %x
b:
  call void @show(i8 %h)
  %j = add i8 %i, 1
  br label %l
x:
  ret void
}

declare i8 @hid() memory(inaccessiblemem: read) nounwind willreturn
declare void @show(i8)
