; verdict: not proved
define void @f(ptr %p) {
  call void @g()
  ret void
}

module asm "g: ret"
declare void @g()
