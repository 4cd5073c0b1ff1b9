"""Runs the stages of `pipeline` on one module, and has LLVM optimise again what they change."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from burnish.errors import Unsupported
from burnish.findings import Remark
from burnish.ir.annotations import EXEMPT, lift_annotations
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import function_position
from burnish.ir.extract import extract, unextractable_functions
from burnish.ir.graph import reachable
from burnish.ir.model import Function, instruction_count
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.ir.splice import splice
from burnish.ir.values import Symbol
from burnish.options import Options
from burnish.pass_manager import Changes, Context, Pass, Proposal, run_passes
from burnish.passes import constant_intrinsics
from burnish.passes.allowance import Allowance, instructions_in
from burnish.passes.floating_point.barriers import with_barriers
from burnish.passes.floating_point.clamps import with_exact_clamps
from burnish.passes.floating_point.negations import ARM
from burnish.passes.floating_point.objections import codegen_objection, has_open_operation, linker_objection
from burnish.passes.floating_point.objections import objection as arithmetic_objection
from burnish.passes.floating_point.pinning import with_pinned_extrema, with_pinned_products
from burnish.passes.instrumentation import Instrumentation
from burnish.passes.pipeline import (
    EARLY,
    FINAL,
    FRONT_END,
    LATE,
    LOCAL,
    REOPTIMISE,
    Entry,
    optimises,
    read_ir,
    runtime_files,
    selected,
)
from burnish.passes.shared_mappings import may_map_twice
from burnish.toolchain import reoptimise
from burnish.toolchain.jobs import Job

if TYPE_CHECKING:
    from burnish.passes.multiversion import Twin

#: In instructions. The few functions that are larger would take most of the time.
_HUGE = 2000
#: Under plain `-O`, one pass may make this many changes to any function, and more until it has copied so many
#: instructions.
_LEAST_CHANGES, _MOST_COPIED = 4, 40_000

#: For each function by name, the passes to run on it.
Plan = Mapping[str, Sequence[Pass]]


class _OutdatedSnapshot(Exception):
    """An early change needs something that LLVM has dropped since. The optimised module is left half changed."""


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
    _allowance: Allowance | None = None

    @cached_property
    def instrumentation(self) -> Instrumentation:
        return Instrumentation(self.options)

    def on_front_end_text(self, text: str) -> str | None:
        """The text with `burnish.h`'s annotations lifted and FRONT_END run, or None if it is unchanged."""
        module = parse_module(text)
        return str(module) if lift_annotations(module) | self.before_llvm(module) else None

    def on_optimised_text(self, text: str, early_ir: Path | None) -> str | None:
        try:
            return self.after_llvm(parse_module(text), early_ir)
        except _OutdatedSnapshot as error:
            self.remarks = [_retracted(remark, f"it needs {error}") for remark in self.remarks]
            return self.after_llvm(parse_module(text), runs_early=False)

    def before_llvm(self, module: Module) -> bool:
        """Run FRONT_END on the module, in place, and say whether it had any entry."""
        return self._run_module_passes(FRONT_END, module)

    def after_llvm(self, module: Module, early_ir: Path | None = None, runs_early: bool = True) -> str | None:
        """The module's text after the other stages, or None if it is unchanged. It still lacks `runtime_files`.

        `early_ir` holds the same module as it was before vectorisation. Without it, EARLY sees the module as it is.
        """
        changed = False
        self._allowance = Allowance.of(module) if self._has_time_budget else None
        if self.options.remarks and runs_early:
            self._note_huge_functions(module)
        if runs_early and (early := self._plan(EARLY, module)):
            snapshot = read_ir(early_ir) if early_ir else None
            if improved := self._improve(early, module, snapshot):
                module, changed = improved, True
        if improved := self._improve(_deepest_first(self._plan(LATE, module), module), module):
            module, changed = improved, True
        changed |= self._run_in_place(self._plan(LOCAL, module), module)
        if self.options.hardens:
            _pin_all_zeros(module)
        changed |= self._run_module_passes(FINAL, module)
        return str(module) if changed or runtime_files(self.options) else None

    def _run_module_passes(self, stage: Sequence[Entry], module: Module) -> bool:
        entries = selected(stage, self.options)
        for entry in entries:
            with self.instrumentation.timing(entry.name):
                self.remarks += entry.load().run(module, self.options)
            self.instrumentation.print_after(entry.name, module)
        return bool(entries)

    def _plan(self, stage: Sequence[Entry], module: Module) -> Plan:
        """For each function that is open to change, the passes of a stage that want to see it."""
        entries = selected(stage, self.options)
        if may_map_twice(module):
            entries = [entry for entry in entries if not entry.compares_addresses]
        unextractable = unextractable_functions(module) if entries else set()
        plan = {
            function.name: [self._pass_of(entry) for entry in entries if self._wants(entry, function, stage)]
            for function in module.definitions()
            if function.name not in unextractable and _is_open_to_change(function)
        }
        return {name: passes for name, passes in plan.items() if passes}

    def _pass_of(self, entry: Entry) -> Pass:
        with self.instrumentation.timing(entry.name):
            code = entry.load()
        run: Pass = partial(code.run, allowance=self._allowance) if entry.takes_allowance else code.run
        limited = partial(_within_budget, run) if self._has_time_budget else run
        return partial(self.instrumentation.run_pass, entry.name, limited)

    @cached_property
    def _has_time_budget(self) -> bool:
        """Whether the user has asked for no more than plain `-O`, so that the budget of compile time holds."""
        options = self.options
        asks_for_more = options.unlimited or options.profile_use or options.superopt_seconds or options.rules_files
        return not asks_for_more and options.only is None

    @property
    def _is_linked(self) -> bool:
        """Whether LLVM optimises the module once more, with other files."""
        return self.job.find("-flto=") is not None

    def _is_huge(self, function: Function) -> bool:
        return self._has_time_budget and _has_huge_text(function.text or "")

    def _note_huge_functions(self, module: Module) -> None:
        message = f"this function has over {_HUGE:,} instructions, so speculation and rules wait for a profile"
        self.remarks += [
            Remark(position=function_position(each), function=each.name, message=message, pass_name="cc", applied=False)
            for each in module.definitions()
            if optimises(self.options) and self._is_huge(each)
        ]

    def _wants(self, entry: Entry, function: Function, stage: Sequence[Entry]) -> bool:
        if not entry.gains_much and self._is_huge(function):
            return False
        if function.text is not None and not entry.may_apply(function.text, self.options):
            return False
        if stage is not EARLY:
            return True
        with self.instrumentation.timing(entry.name):
            return bool(entry.load().wanted(function, self.options))

    def _improve(self, plan: Plan, host: Module, snapshot: str | None = None) -> Module | None:
        """Run function passes on `host` or its `snapshot`, and give `host` with the functions that changed, if any."""
        source = constant_intrinsics.parse_with_answers(snapshot, plan, self.job) if snapshot else host
        if not self.reoptimises:
            return source if self._run_in_place(plan, source) else None
        originals, clangs = dict(source.functions), dict(host.functions)
        results, changed = self._change(plan, source, host)
        inlinable = set().union(*(each.new_callees for each in changed))
        inlinable -= unextractable_functions(source) if changed else set()
        shown = {*inlinable, *(name for each in changed for name in each.names)}
        bodies = {each: _inlinable_into(each.names[0], shown, source) for each in changed}
        starts = {
            each: [each.original, *(originals[body.name] for body in bodies[each] if body.name in originals)]
            for each in changed
        }
        for each in changed:
            each.objection = arithmetic_objection(starts[each], source) or constant_intrinsics.objection(starts[each])
            if self._is_linked and not each.objection:
                each.objection = linker_objection(starts[each], originals)
        if snapshot:
            self._object_to_late_choices(starts, snapshot, host)
        if hopeful := [each for each in changed if not each.objection]:
            donor = self._reoptimise(source, hopeful, inlinable)
        for each in hopeful:
            ours = donor.functions[each.names[0]]
            self.instrumentation.print_after(REOPTIMISE, ours)
            replaced = [clangs[start.name] for start in starts[each] if start.name in clangs]
            each.objection = codegen_objection([*replaced, *(donor.functions[name] for name in each.names)])
            if not each.objection and each.twin:
                each.objection = each.twin.objection(ours, bodies[each])
            # The estimate does not look inside calls, so a loop that inlining brings in would count as a loss.
            is_comparable = each.original.name in clangs and not any(_has_loop(source, c) for c in each.new_callees)
            if not each.objection and is_comparable:
                each.objection = self._cost_objection(clangs[each.original.name], ours, each.changes)
        for each in changed:
            if each.objection:
                each.retract(each.objection)
        self.remarks += [remark for changes in results.values() for remark in changes.remarks]
        kept = [each for each in changed if not each.objection]
        return self._put_back(host, donor, kept, source) if kept else None

    def _change(self, plan: Plan, source: Module, host: Module) -> tuple[dict[str, Changes], list["_Changed"]]:
        """What happened to each function of the plan, and those that are now changed in `source`."""
        # Under LTO, the linker might inline any code into a twin.
        multiversions = host is not source and not self.options.hardens and not self._is_linked
        originals = {name: source.functions[name] for name in plan}
        # Only in clang's own instructions can one see which zero they give.
        for function in originals.values():
            source.replace(with_pinned_extrema(function))
        results, changed = self._run_function_passes(plan, source, multiversions), []
        for name, changes in results.items():
            if changes.functions:
                clangs = host.functions.get(name) if multiversions else None
                changed.append(_Changed.of(source.functions[name], originals[name], changes, clangs))
            else:
                source.replace(originals[name])
        return results, changed

    def _object_to_late_choices(self, starts: Mapping["_Changed", list[Function]], snapshot: str, host: Module) -> None:
        """`starts` has the functions of the snapshot that each change is made of."""
        hopeful = {each: functions for each, functions in starts.items() if not each.objection}
        at_risk = {start.name for functions in hopeful.values() for start in functions if has_open_operation(start)}
        if not (names := at_risk & host.functions.keys()):
            return
        with self.instrumentation.timing("replay"):
            from burnish.passes.floating_point.replay import functions_with_choices

            chosen = functions_with_choices(names, snapshot, host, self.job, self.scratch)
        for each, functions in hopeful.items():
            if any(start.name in chosen for start in functions):
                each.objection = "clang may have folded or reordered a product, an fmin or a call of the maths library"

    def _reoptimise(self, source: Module, changed: Sequence["_Changed"], inlinable: Collection[str]) -> Module:
        def prepare(function: Function) -> Function:
            return with_barriers(_pinned(function), inlinable)

        with self.instrumentation.timing(REOPTIMISE):
            lifted = extract(source, [name for each in changed for name in each.names], inlinable, prepare)
            return parse_module(reoptimise.optimise(lifted, self.job))

    def _cost_objection(self, original: Function, changed: Function, changes: Changes) -> str | None:
        entries = {entry.name: entry for entry in (*EARLY, *LATE)}
        names = {remark.pass_name for remark in changes.remarks if remark.applied}
        margins = [margin for name in names if name in entries and (margin := entries[name].cost_margin)]
        if not names or len(margins) < len(names):
            return None
        with self.instrumentation.timing("cost check"):
            from burnish.passes.cost_check import find_loss

            loss = find_loss(_pinned(original), changed, changes.guesses, max(margins))
        return str(loss) if loss else None

    def _put_back(self, host: Module, donor: Module, changed: Sequence["_Changed"], source: Module) -> Module:
        with self.instrumentation.timing(REOPTIMISE):
            # A function that clang has inlined everywhere is gone from the host, and nothing that it calls is needed.
            names = [name for each in changed if each.original.name in host.functions for name in each.names]
            for name in names:
                host.declare(name, source.functions[name].signature)
            try:
                splice(host, donor, [name for each in changed for name in each.names], source)
            except Unsupported as error:
                if host is source:
                    raise
                raise _OutdatedSnapshot(error) from None
            for each in changed:
                if each.twin:
                    each.twin.call_from(host.functions[each.original.name])
        return host

    def _run_in_place(self, plan: Plan, module: Module) -> bool:
        """Run function passes whose output stays as it is, and say whether they changed anything."""
        results = self._run_function_passes(plan, module).values()
        self.remarks += [remark for changes in results for remark in changes.remarks]
        return any(changes.functions for changes in results)

    def _run_function_passes(self, plan: Plan, module: Module, multiversions: bool = False) -> dict[str, Changes]:
        """What happened to each function of the plan, in the module's order."""
        context = Context(module, self.options, multiversions)
        results = {
            name: run_passes(context, passes, [module.functions[name]], self.options.with_text)
            for name, passes in plan.items()
        }
        for name, changes in results.items():
            # Their loops are copies of the function's own, on which the remarks have been made.
            run_passes(Context(module, self.options), plan[name], [module.functions[each] for each in changes.helpers])
        return {name: results[name] for name in module.functions if name in results}


@dataclass(eq=False)
class _Changed:
    """A function that the passes have changed, on its way through LLVM."""

    function: Function
    original: Function
    changes: Changes
    #: If it has one, the twin goes through LLVM instead, and the original is back in the module.
    twin: "Twin | None"
    #: Why the change must be dropped.
    objection: str | None = None

    @staticmethod
    def of(function: Function, original: Function, changes: Changes, clangs: Function | None) -> "_Changed":
        twin = None
        if clangs and not changes.benefit.is_unconditional:
            from burnish.passes.multiversion import Twin

            if twin := Twin.of(function, clangs, changes.benefit):
                function.module.replace(original)
                function.module.replace(twin.function)
        return _Changed(function, original, changes, twin)

    @property
    def names(self) -> list[str]:
        return [self.twin.function.name if self.twin else self.function.name, *self.changes.helpers]

    @cached_property
    def new_callees(self) -> set[str]:
        """The calls that a pass has made direct, which LLVM has had no chance to inline."""
        known = {instruction.callee for instruction in self.original.instructions()}
        return {call.callee for call in self.function.instructions() if call.callee and call.callee not in known}

    def retract(self, objection: str) -> None:
        self.changes.remarks = [_retracted(remark, objection) for remark in self.changes.remarks]
        module = self.original.module
        module.replace(self.original)
        for name in set(self.names) - {self.original.name}:
            del module.functions[name]


def _deepest_first(plan: Plan, module: Module) -> Plan:
    """The deeper a nest, the more a change to it saves, so those functions get the file's allowance first."""

    def depth(name: str) -> int:
        return max((loop.depth for loop in CFG.of(module.functions[name]).loops), default=0)

    return {name: plan[name] for name in sorted(plan, key=depth, reverse=True)}


def _pinned(function: Function) -> Function:
    return with_pinned_products(with_pinned_extrema(function))


def _pin_all_zeros(module: Module) -> None:
    """Hardening hides from code generation what it knows of an operand, by which it chooses a zero."""
    if any(name.startswith(("llvm.minnum.", "llvm.maxnum.")) for name in module.functions):
        for function in list(module.definitions()):
            module.replace(with_pinned_extrema(function, guesses=True))
    if module.triple.startswith(ARM):
        for function in list(module.definitions()):
            module.replace(with_exact_clamps(function))


def _retracted(remark: Remark, objection: str) -> Remark:
    if not remark.applied:
        return remark
    message = f"a change here was dropped: {objection}"
    return replace(remark, applied=False, message=message, proof="", before="", after="")


def _inlinable_into(name: str, shown: Collection[str], module: Module) -> list[Function]:
    """The functions that one leads to, among those whose bodies LLVM is shown."""

    def mentioned(caller: str) -> list[str]:
        operands = (each for item in module.functions[caller].instructions() for each in item.operands)
        names = (each.name for each in operands if isinstance(each, Symbol) and each.name in shown)
        return [each for each in names if each in module.functions and module.functions[each].is_definition]

    return [module.functions[each] for each in reachable([name], mentioned) - {name}]


def _has_loop(module: Module, name: str) -> bool:
    function = module.functions.get(name)
    return function is not None and function.is_definition and bool(CFG.of(function).loops)


@lru_cache(maxsize=1 << 12)
def _has_huge_text(text: str) -> bool:
    return text.count("\n") > _HUGE and instructions_in(text) > _HUGE


def _within_budget(run: Pass, function: Function, context: Context) -> Iterator[Proposal | Remark]:
    """Each change copies and checks the whole function, so without a limit the time would grow with its square."""
    made = 0
    for item in run(function, context):
        if isinstance(item, Proposal):
            if made >= max(_LEAST_CHANGES, _MOST_COPIED // instruction_count(function.blocks)):
                message = f"so large a function is left alone after {made} changes, without -fburnish-unlimited"
                yield from (replace(remark, applied=False, message=message) for remark in item.remarks[:1])
                return
            made += 1
        yield item


def _is_open_to_change(function: Function) -> bool:
    is_withheld = any(attribute in function.attributes for attribute in (EXEMPT, "optnone", "naked"))
    return not is_withheld and "available_externally" not in function.keywords
