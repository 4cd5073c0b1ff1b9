; Sets a flag at start-up if the processor has AVX2 and the system saves its registers (Intel's manual, volume 1, 14.7.1).
; Code that runs earlier finds the flag clear, and takes the version without AVX2.

@burnish.has_avx2 = internal global i1 false, align 1

define internal void @burnish.detect_avx2() #0 {
entry:
  %leaves = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 0, i32 0)
  %highest = extractvalue { i32, i32, i32, i32 } %leaves, 0
  %has_leaf = icmp uge i32 %highest, 7
  %basic = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 1, i32 0)
  %features = extractvalue { i32, i32, i32, i32 } %basic, 2
  %osxsave_and_avx = and i32 %features, 402653184
  %has_avx = icmp eq i32 %osxsave_and_avx, 402653184
  %may_ask = and i1 %has_leaf, %has_avx
  br i1 %may_ask, label %ask, label %done

ask:
  %control = call { i32, i32 } asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %saved = extractvalue { i32, i32 } %control, 0
  %xmm_and_ymm = and i32 %saved, 6
  %is_saved = icmp eq i32 %xmm_and_ymm, 6
  %extended = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 7, i32 0)
  %more = extractvalue { i32, i32, i32, i32 } %extended, 1
  %avx2 = and i32 %more, 32
  %has_avx2 = icmp ne i32 %avx2, 0
  %is_usable = and i1 %is_saved, %has_avx2
  store i1 %is_usable, ptr @burnish.has_avx2, align 1
  br label %done

done:
  ret void
}

attributes #0 = { nounwind }
