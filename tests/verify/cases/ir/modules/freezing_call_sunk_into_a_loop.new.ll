define void @f(i8 noundef %n) {
e:
  br label %l
l:
  %i = phi i8 [0, %e], [%j, %l]
  %b = call noundef i8 @pure(i8 1)
  call void @show(i8 %b)
  %j = add i8 %i, 1
  %c = icmp ult i8 %j, %n
  br i1 %c, label %l, label %x
x:
  ret void
}

declare i8 @pure(i8) memory(none) nounwind willreturn
declare void @show(i8)
