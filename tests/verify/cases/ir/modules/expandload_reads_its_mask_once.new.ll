define <2 x i8> @f(ptr noundef %p) {
  store <2 x i8> <i8 1, i8 2>, ptr %p, align 1
  ret <2 x i8> <i8 0, i8 2>
}
