; verdict: not proved
define double @src() strictfp {
  %z = call double @llvm.experimental.constrained.frem.f64(double 1.0, double 1.0, metadata !"round.upward", metadata !"fpexcept.ignore") strictfp
  %r = call double @llvm.experimental.constrained.fadd.f64(double 1.0, double 0x3C00000000000000, metadata !"round.dynamic", metadata !"fpexcept.ignore") strictfp
  ret double %r
}

define double @tgt() strictfp {
  %z = call double @llvm.experimental.constrained.frem.f64(double 1.0, double 1.0, metadata !"round.upward", metadata !"fpexcept.ignore") strictfp
  %r = call double @llvm.experimental.constrained.fadd.f64(double 1.0, double 0x3C00000000000000, metadata !"round.upward", metadata !"fpexcept.ignore") strictfp
  ret double %r
}
