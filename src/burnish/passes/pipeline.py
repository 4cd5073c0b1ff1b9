"""Which passes run, and when. `burnish cc` and `burnish opt` share these five stages.

    front end ─ FRONT_END ─ LLVM simplifies ─┬─ LLVM vectorises and unrolls ─┬─ LATE ─ LOCAL ─ FINAL ─ code generation
                                             └─ EARLY ───────────────────────┘

An entry names a module, which is imported only if the entry is enabled and some function gets through its prefilter,
and which defines:

    FRONT_END, FINAL    run(module, options) -> Iterable[Remark], which edits the module in place
    EARLY, LATE, LOCAL  run(function, context) -> Iterator[Proposal | Remark]; the manager proves each proposal
    EARLY               also wanted(function, options) -> bool, a cheap look at the fully optimised function

A function that an EARLY or LATE pass changes goes through LLVM's whole pipeline again, alone, so a pass may leave
allocas and dead code behind. What a LOCAL pass leaves goes to code generation as it is. Every other function stays
clang's own.
"""

import importlib
import mmap
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from burnish.errors import InputError
from burnish.options import ALL_PASSES, Options
from burnish.passes import prefilter, prospects
from burnish.passes.sketch import Sketch

#: The name, for `-fburnish-print-after`, of the step in which LLVM optimises the changed functions again.
REOPTIMISE = "reoptimise"
#: Margins for `cost_check`. It takes half the lookups of a memoised result to miss, which is far more than do.
_NOISE, _HIT_RATE_UNKNOWN = 1.05, 1.5
#: In characters. Beside clang's time for a larger module, that of importing the passes is small.
_LARGEST_SKETCHED = 500_000
#: LLVM may print the order of the uses of inline assembly, or of a label's address, and its own parser refuses both.
_UNREADABLE_ORDER = re.compile(r"\nuselistorder (?:ptr asm |.*\bblockaddress\().*")


def optimises(options: Options) -> bool:
    return options.level >= 2


def optimises_for_speed(options: Options) -> bool:
    """For passes that make code larger."""
    return options.level >= 2 and not options.size


@dataclass(frozen=True)
class Entry:
    #: As `--passes` spells it.
    name: str
    module: str
    enabled: Callable[[Options], bool] = optimises
    #: A C file of `runtime/` that is linked into the module, after all stages, when the entry is enabled.
    runtime: str | None = None
    #: For a pass on functions, a test of their text, from `prefilter`.
    may_apply: Callable[[str, Options], bool] = field(default=prefilter.always, kw_only=True)
    #: A closer look, from `prospects`, at a function that gets through.
    may_change: Callable[[Sketch], bool] = field(default=prospects.anything, kw_only=True)
    #: Whether its changes gain so much that, even under plain `-O`, they are worth the time that a huge function takes.
    gains_much: bool = field(default=False, kw_only=True)
    #: Whether its `run` takes the file's `allowance`, which is None if there is no limit.
    takes_allowance: bool = field(default=False, kw_only=True)
    #: Whether its code tests addresses for overlap at run time.
    compares_addresses: bool = field(default=False, kw_only=True)
    #: Its changes are dropped if `cost_check` finds them slower by this factor. None, for a gain that comes from
    #: caches or threads, of which that check knows nothing.
    cost_margin: float | None = field(default=None, kw_only=True)

    def load(self) -> ModuleType:
        return importlib.import_module(self.module)


#: On the IR of clang's front end, to which profiles are keyed. Costs one more run of clang, so only under a flag.
FRONT_END: list[Entry] = [
    Entry("profile-use", "burnish.passes.profile_use", lambda options: options.profile_use is not None),
    Entry(
        "profile-generate",
        "burnish.passes.profile_generate",
        lambda options: options.profile_generate is not None,
        runtime="profile.c",
    ),
]

#: On the IR just before vectorisation, which specialised and versioned loops must still meet.
EARLY: list[Entry] = [
    Entry(
        "closed-forms",
        "burnish.passes.closed_forms.driver",
        may_apply=prefilter.bit_loop,
        may_change=prospects.bit_loop,
        cost_margin=_NOISE,
        gains_much=True,
    ),
    Entry(
        "parallel",
        "burnish.passes.loop_nest.parallel",
        lambda options: optimises_for_speed(options) and options.parallel,
        runtime="parallel.c",
        may_apply=prefilter.nest,
        gains_much=True,
        compares_addresses=True,
    ),
    Entry(
        "nests",
        "burnish.passes.loop_nest.driver",
        optimises_for_speed,
        may_apply=prefilter.nest,
        may_change=prospects.nest,
        gains_much=True,
        takes_allowance=True,
        compares_addresses=True,
    ),
    Entry(
        "specialise",
        "burnish.passes.speculation.specialisation",
        optimises_for_speed,
        may_apply=prefilter.specialisable,
        may_change=prospects.likely_value,
        cost_margin=_NOISE,
    ),
    Entry(
        "separate",
        "burnish.passes.speculation.alias_versioning",
        optimises_for_speed,
        may_apply=prefilter.cycle,
        may_change=prospects.total_in_memory,
        cost_margin=_NOISE,
        compares_addresses=True,
    ),
    Entry(
        "recompute",
        "burnish.passes.speculation.memoise_expressions",
        optimises_for_speed,
        may_apply=prefilter.cycle,
        may_change=prospects.repeated_result,
        cost_margin=_HIT_RATE_UNKNOWN,
    ),
]

#: After clang's whole pipeline.
LATE: list[Entry] = [
    Entry(
        "chunks",
        "burnish.passes.chunks.motion",
        optimises_for_speed,
        may_apply=prefilter.cycle,
        may_change=prospects.repeated_result,
        cost_margin=_HIT_RATE_UNKNOWN,
        gains_much=True,
        takes_allowance=True,
        compares_addresses=True,
    ),
]

#: Changes of a few instructions. To optimise a large function again for one would cost much and gain nothing.
LOCAL: list[Entry] = [
    Entry("peephole", "burnish.passes.peephole", may_apply=prefilter.rule, may_change=prospects.rule),
    Entry("superopt", "burnish.passes.superopt", lambda options: optimises(options) and bool(options.superopt_seconds)),
]

#: At any level. Nothing optimises afterwards, so nothing can merge what these duplicate.
FINAL: list[Entry] = [
    Entry("profile-strip", "burnish.passes.profile_strip", lambda options: options.profile_use is not None),
    Entry("harden", "burnish.harden.driver", lambda options: options.hardens, runtime="harden.c"),
]


def selected(stage: Sequence[Entry], options: Options) -> list[Entry]:
    return [entry for entry in stage if entry.enabled(options) and (options.only is None or entry.name in options.only)]


def runtime_files(options: Options) -> list[str]:
    entries = selected([*FRONT_END, *EARLY, *LATE, *LOCAL, *FINAL], options)
    return sorted({entry.runtime for entry in entries if entry.runtime})


def check_selection(options: Options) -> None:
    """Every pass that was asked for by name must exist, and have the flags that it needs."""
    entries = {entry.name: entry for entry in (*FRONT_END, *EARLY, *LATE, *LOCAL, *FINAL)}
    named = (options.print_after - {ALL_PASSES, REOPTIMISE}).union(options.only or ())
    if unknown := named - entries.keys():
        raise InputError(f"there is no pass '{min(unknown)}'; the passes are {', '.join(entries)}")
    for name in sorted(options.only or ()):
        if not entries[name].enabled(options):
            raise InputError(f"the pass '{name}' is off under these flags; give those that it needs in --cflags")


def may_have_work(text: str, options: Options) -> bool:
    """A look at the text of an optimised module, for which no pass need be imported."""
    if selected(FINAL, options) or runtime_files(options):
        return True
    entries = selected([*EARLY, *LATE, *LOCAL], options)
    asks_for_more = options.remarks or options.keeps_remarks or options.rules_files
    is_sketched = len(text) <= _LARGEST_SKETCHED and not asks_for_more
    for match in re.finditer(r"\ndefine .*?\n}", text, re.DOTALL):
        if hopeful := [entry for entry in entries if entry.may_apply(match[0], options)]:
            sketch = Sketch(match[0], text) if is_sketched and '%"' not in match[0] else None
            if sketch is None or any(entry.may_change(sketch) for entry in hopeful):
                return True
    return False


def read_ir(path: Path) -> str:
    """What clang has written, without the lines that it could not read back. Those leave the file too."""
    # Mapped, since with debug information the text is so long that each copy of it counts.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        text, dropped = _UNREADABLE_ORDER.subn("", str(content, "utf-8", "surrogateescape"))
    if dropped:
        path.write_text(text, "utf-8", "surrogateescape")
    return text
