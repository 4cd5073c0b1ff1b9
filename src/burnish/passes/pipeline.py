"""Which passes run, and when. `burnish cc` and `burnish opt` share these five stages.

    front end ─ FRONT_END ─ LLVM simplifies ─┬─ LLVM vectorises and unrolls ─┬─ LATE ─ LOCAL ─ FINAL ─ code generation
                                             └─ EARLY ───────────────────────┘

An entry names a module, which is imported only if the entry is enabled, and which defines:

    FRONT_END, FINAL    run(module, options) -> Iterable[Remark], which edits the module in place
    EARLY, LATE, LOCAL  run(function, context) -> Iterator[Proposal | Remark]; the manager proves each proposal
    EARLY               also wanted(function, options) -> bool, a cheap look at the fully optimised function

A function that an EARLY or LATE pass changes goes through LLVM's whole pipeline again, alone, so a pass may leave
allocas and dead code behind. What a LOCAL pass leaves goes to code generation as it is. Every other function stays
clang's own.
"""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from burnish.errors import InputError, Unsupported
from burnish.findings import Remark
from burnish.ir.annotations import EXEMPT
from burnish.ir.debuginfo import function_position
from burnish.ir.extract import extract, rooted_functions
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.ir.splice import splice
from burnish.manager import Context, Pass, run_passes
from burnish.options import Options
from burnish.toolchain import reoptimise
from burnish.toolchain.jobs import Job

_LARGEST_FUNCTION = 2000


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
    Entry("closed-forms", "burnish.passes.closed_forms"),
    Entry("specialise", "burnish.passes.speculation.specialisation", optimises_for_speed),
    Entry("separate", "burnish.passes.speculation.separation", optimises_for_speed),
    Entry("recompute", "burnish.passes.speculation.recomputation", optimises_for_speed),
]

#: After clang's whole pipeline.
LATE: list[Entry] = [
    Entry("chunks", "burnish.passes.chunks.motion", optimises_for_speed),
]

#: Changes of a few instructions. To optimise a large function again for one would cost much and gain nothing.
LOCAL: list[Entry] = [
    Entry("peephole", "burnish.passes.peephole"),
    Entry("superopt", "burnish.passes.superopt", lambda options: optimises(options) and bool(options.superopt_seconds)),
]

#: At any level. Nothing optimises afterwards, so nothing can merge what these duplicate.
FINAL: list[Entry] = [
    Entry("profile-strip", "burnish.passes.profile_strip", lambda options: options.profile_use is not None),
    Entry("harden", "burnish.harden.stage", lambda options: options.hardens, runtime="harden.c"),
]


def selected(stage: Sequence[Entry], options: Options) -> list[Entry]:
    return [entry for entry in stage if entry.enabled(options) and (options.only is None or entry.name in options.only)]


def runtime_files(options: Options) -> list[str]:
    entries = selected([*FRONT_END, *EARLY, *LATE, *LOCAL, *FINAL], options)
    return sorted({entry.runtime for entry in entries if entry.runtime})


def check_selection(options: Options) -> None:
    """Every pass that was asked for by name must exist, and have the flags that it needs."""
    entries = {entry.name: entry for entry in (*FRONT_END, *EARLY, *LATE, *LOCAL, *FINAL)}
    for name in sorted(options.only or ()):
        if name not in entries:
            raise InputError(f"there is no pass '{name}'; the passes are {', '.join(entries)}")
        if not entries[name].enabled(options):
            raise InputError(f"the pass '{name}' is off under these flags; give those that it needs in --cflags")


@dataclass
class Pipeline:
    """The stages, for one module."""

    options: Options
    #: The job of clang's whose target and optimisation flags hold.
    job: Job
    scratch: Path
    #: Whether LLVM optimises changed functions again. Without that, the passes' own output can be read.
    reoptimises: bool = True
    remarks: list[Remark] = field(default_factory=list)

    def before_llvm(self, module: Module) -> bool:
        """Run FRONT_END on the module, in place, and say whether it had any entry."""
        return self._run_module_passes(FRONT_END, module)

    def after_llvm(self, module: Module, early_ir: Path | None = None) -> str | None:
        """The module's text after the other stages, or None if it is unchanged. It still lacks `runtime_files`.

        `early_ir` holds the same module as it was before vectorisation. Without it, EARLY sees the module as it is.
        """
        changed = False
        if self.options.remarks:
            self._note_large_functions(module)
        if early := self._plan(EARLY, module):
            source = parse_module(read_ir(early_ir)) if early_ir else module
            if improved := self._improve(early, source, module):
                module, changed = improved, True
        if improved := self._improve(self._plan(LATE, module), module, module):
            module, changed = improved, True
        changed |= bool(self._run_function_passes(self._plan(LOCAL, module), module))
        changed |= self._run_module_passes(FINAL, module)
        return str(module) if changed or runtime_files(self.options) else None

    def _run_module_passes(self, stage: Sequence[Entry], module: Module) -> bool:
        entries = selected(stage, self.options)
        for entry in entries:
            self.remarks += entry.load().run(module, self.options)
        return bool(entries)

    def _plan(self, stage: Sequence[Entry], module: Module) -> dict[str, list[Pass]]:
        """For each function that is open to change, the passes of a stage that want to see it."""
        loaded = [entry.load() for entry in selected(stage, self.options)]
        rooted = rooted_functions(module) if loaded else set()
        plan = {
            function.name: [each.run for each in loaded if stage is not EARLY or each.wanted(function, self.options)]
            for function in module.definitions()
            if function.name not in rooted and _is_open_to_change(function) and not self._is_too_large(function)
        }
        return {name: passes for name, passes in plan.items() if passes}

    def _is_too_large(self, function: Function) -> bool:
        """Where the user has not asked for more than plain `-O`, the few huge functions would take most of the time."""
        options = self.options
        is_asked = options.profile_use or options.superopt_seconds or options.rules_files or options.only is not None
        return (
            not is_asked and len(function.text or "") > 15 * _LARGEST_FUNCTION and _size(function) > _LARGEST_FUNCTION
        )

    def _note_large_functions(self, module: Module) -> None:
        message = f"this function has over {_LARGEST_FUNCTION:,} instructions, so it is looked at only with a profile"
        self.remarks += [
            Remark(position=function_position(each), function=each.name, message=message, pass_name="cc", applied=False)
            for each in module.definitions()
            if optimises(self.options) and self._is_too_large(each)
        ]

    def _improve(self, plan: Mapping[str, Sequence[Pass]], source: Module, host: Module) -> Module | None:
        """Run function passes on `source`, and give `host` with the functions that they changed, if there are any."""
        originals = dict(source.functions)
        changed = self._run_function_passes(plan, source)
        if not changed:
            return None
        if not self.reoptimises:
            return source
        inlinable = set().union(*(_new_callees(source.functions[name], originals.get(name)) for name in changed))
        lifted = extract(source, changed, inlinable - rooted_functions(source))
        donor = parse_module(reoptimise.optimise(lifted, self.job))
        try:
            splice(host, donor, changed, source)
        except Unsupported:
            if host is source:
                raise
            # The two stages have drifted apart, so the earlier one has to go the rest of the way whole.
            return parse_module(reoptimise.optimise(str(source), self.job))
        return host

    def _run_function_passes(self, plan: Mapping[str, Sequence[Pass]], module: Module) -> list[str]:
        """The names of the functions that changed, in the module's order."""
        context = Context(module, self.options)
        changed: list[str] = []
        for function in module.definitions():
            changes = run_passes(context, plan.get(function.name, ()), [function], self.options.with_text)
            self.remarks += changes.remarks
            changed += changes.functions
        return changed


def _size(function: Function) -> int:
    """Counted without parsing: an instruction is indented by two spaces, and a debug record or a case by more."""
    text = function.text or ""
    return text.count("\n  ") - text.count("\n    ") - text.count("\n  uselistorder")


def _is_open_to_change(function: Function) -> bool:
    is_withheld = any(attribute in function.attributes for attribute in (EXEMPT, "optnone", "naked"))
    return not is_withheld and "available_externally" not in function.keywords


def _new_callees(function: Function, original: Function | None) -> set[str]:
    """The calls that a pass has made direct, which LLVM has had no chance to inline."""
    known = {instruction.callee for instruction in original.instructions()} if original else set()
    return {call.callee for call in function.instructions() if call.callee and call.callee not in known}


def read_ir(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")
