"""Code generation flags for hardened IR: they keep LLVM's back end from merging copies, and bound its time."""

from burnish.options import HardenMode
from burnish.toolchain.jobs import Job

_UNSAFE_MATH = ("-ffast-math", "-funsafe-math-optimizations", "-menable-no-", "-fno-signed-zeros", "-fapprox-func")
#: Checks multiply the blocks of a function by five, and these bound the passes whose time grows with their square.
_MANY_BLOCKS = ("-grow-region-complexity-budget=30", "-cgpp-huge-func=0")
#: They would share work among copies, turn a checked choice into an unchecked branch, or find nothing to do.
_UNWANTED = (
    *("-disable-constant-hoisting", "-disable-mergeicmps", "-x86-machine-combiner=false", "-x86-cmov-converter=false"),
    *("-disable-postra-machine-licm", "-disable-postra-machine-sink", "-disable-machine-cse"),
)
#: Where each address comes out of a vote, the search for addresses that step with a loop is long and finds none.
_NO_STRENGTH_REDUCTION = "-disable-lsr"
#: Positions are tracked to name a fault's place. LLVM's default analysis would then look for variables in every block.
_NO_VARIABLES = "-experimental-debug-variable-locations=false"
#: Blocks are short and their loads keep their order, so there is little to gain on a processor that reorders by itself.
_NO_SCHEDULING = "-enable-misched=false"
#: A hardened loop is long, and its speed depends on how many lines of code it straddles.
_ALIGNED_LOOPS = "-x86-experimental-pref-innermost-loop-alignment=5"
#: A constant argument, or on RISC-V even the mask that widens a `short`, would wait in one register throughout a loop.
#: Values that live through so many blocks are also slow to compile.
_NO_HOISTING = "-disable-machine-licm"


def for_hardened_code(job: Job, mode: HardenMode | None) -> Job:
    options = [*_MANY_BLOCKS, *_UNWANTED]
    if mode is HardenMode.CORRECT:
        options.append(_NO_STRENGTH_REDUCTION)
    if not job.find("-debug-info-kind="):
        options.append(_NO_VARIABLES)
    triple = job.value("-triple") or ""
    if triple.startswith("x86_64"):
        options += [_NO_SCHEDULING, _ALIGNED_LOOPS, _NO_HOISTING]
    elif triple.startswith(("riscv", "thumb", "arm")):
        options.append(_NO_HOISTING)
    # The back end must not fuse a multiplication and an addition in one copy and not in another.
    job = job.replacing("-ffp-contract=fast", "-ffp-contract=on").dropping(_UNSAFE_MATH)
    return job.adding(*(word for option in options for word in ("-mllvm", option)))
