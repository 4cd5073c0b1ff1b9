define void @f(ptr %p) {
  call void @g()
  ret void
}

module asm "g: ud2"
declare void @g()
