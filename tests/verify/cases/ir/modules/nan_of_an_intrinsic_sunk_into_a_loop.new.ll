define void @f(i8 noundef %n, float noundef %u) {
e:
  %a = call float @llvm.sin.f32(float %u)
  br label %l
l:
  %i = phi i8 [0, %e], [%j, %l]
  %b = call float @llvm.sin.f32(float %u)
  call void @uf(float %b)
  %j = add i8 %i, 1
  %c = icmp ult i8 %j, %n
  br i1 %c, label %l, label %x
x:
  ret void
}

declare void @uf(float)
