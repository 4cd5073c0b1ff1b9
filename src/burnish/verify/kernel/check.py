"""The check of a certificate, and the only code that constructs a proof."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from burnish.errors import Unsupported
from burnish.ir.alias_scopes import has_scopes
from burnish.ir.cfg import CFG
from burnish.ir.model import Function
from burnish.semantics.libcall_types import State
from burnish.semantics.libcalls import library_function
from burnish.verify.kernel import function_attributes
from burnish.verify.kernel.c_demands import demands_of
from burnish.verify.kernel.call_attributes import add_library_attributes, require_same_library
from burnish.verify.kernel.callees import Callees
from burnish.verify.kernel.certificate import Certificate
from burnish.verify.kernel.facts import Effort
from burnish.verify.kernel.fix_irreducible import make_reducible
from burnish.verify.kernel.inline import inlined, pops_frames
from burnish.verify.kernel.instructions import is_event
from burnish.verify.kernel.lockstep import LockstepExecutor
from burnish.verify.kernel.preparation import expand_calls, hoist_allocas, pack_narrow_vectors
from burnish.verify.kernel.quantified import holds_for_some_choices
from burnish.verify.kernel.regions import Outliner, Region, makes_undef, split
from burnish.verify.kernel.run import Context, Obligation, Rejected, Run
from burnish.verify.kernel.source import SourceExecutor
from burnish.verify.kernel.unsink import unsink
from burnish.verify.verdict import Assumptions

_SEAL = object()


@dataclass(frozen=True)
class Refinement:
    """The target refines the source, if each function that is `assumed` refines its own source."""

    source: Function
    target: Function
    assumptions: Assumptions
    assumed: frozenset[str]
    #: Whether every run of the source has undefined behaviour.
    is_vacuous: bool
    #: Whether it holds only of the runs that stay within the certificate's unrolling.
    is_bounded: bool
    seal: object = field(repr=False)
    #: The code of both sides that was executed to show it.
    executed: tuple[Function, ...] = ()

    def __post_init__(self) -> None:
        assert self.seal is _SEAL, "only the kernel constructs this"


@dataclass(frozen=True)
class Proof:
    is_vacuous: bool
    #: The other functions whose refinements it rests on.
    parts: frozenset[str]
    seal: object = field(repr=False)
    executed: tuple[Function, ...] = ()

    def __post_init__(self) -> None:
        assert self.seal is _SEAL, "only the kernel constructs this"


def prove_unchanged(source: Function, target: Function) -> Proof | None:
    return Proof(False, frozenset(), _SEAL) if Callees(source, target).is_all_unchanged() else None


def conclude(refinement: Refinement, others: Mapping[str, Refinement]) -> Proof | None:
    """A proof, if all that is assumed has been shown for all inputs.

    The refinements may assume each other. A call in the target is matched with a call in the source, which is shorter
    than the call that makes it, so induction on the source's run discharges the assumptions.
    """
    modules = refinement.source.module, refinement.target.module
    parts, pending = set[str](), list(refinement.assumed)
    while pending:
        name = pending.pop()
        part = others.get(name)
        if part is None or (part.source, part.target) != tuple(module.functions.get(name) for module in modules):
            return None
        if (
            part.is_bounded
            or not part.assumptions.is_general
            or part.assumptions.from_c > refinement.assumptions.from_c
        ):
            return None
        parts.add(name)
        pending += part.assumed - parts
    if not refinement.assumptions.is_general and Callees(refinement.source, refinement.target).is_recursive():
        return None
    executed = tuple(function for part in (refinement, *map(others.__getitem__, parts)) for function in part.executed)
    return None if refinement.is_bounded else Proof(refinement.is_vacuous, frozenset(parts), _SEAL, executed)


def refine_by_regions(
    source: Function,
    target: Function,
    assumptions: Assumptions,
    assumed: frozenset[str],
    choose: Callable[[Function, Function], Iterable[Sequence[Region]]],
    refine: Callable[[Function, Function, Assumptions], Refinement | None],
) -> Refinement | None:
    """Of two functions of C that are the same but for some regions, each of which `refine` shows to refine."""
    old, new, callees = split(source), split(target), Callees(source, target, assumed)
    # Whatever the rest of the function computes may be given to a region.
    may_make_undef = assumptions.undef_inputs or any(map(makes_undef, (old, new)))
    local = replace(assumptions, poison_inputs=True, undef_inputs=may_make_undef)
    applies = assumptions.from_c and source.name == target.name and not any(map(_tests_float_exceptions, (old, new)))
    # Alias scopes relate accesses within a region to those outside it.
    applies = applies and not any(map(has_scopes, new.instructions()))
    for regions in choose(old, new) if applies else ():
        with suppress(Unsupported):
            outliner, parts = Outliner(old, new, regions), list[Refinement]()
            for pair in map(outliner.functions, range(len(regions))) if callees.are_same(outliner.symbols) else ():
                part = refine(*pair, local)
                if not part or (part.source, part.target, part.assumptions) != (*pair, local) or part.is_bounded:
                    break
                parts.append(part)
            if len(parts) == len(regions) and callees.are_same(outliner.symbols):
                needed, executed = (
                    callees.assumed().union(*(each.assumed for each in parts)),
                    (each.executed for each in parts),
                )
                return Refinement(source, target, assumptions, needed, False, False, _SEAL, sum(executed, ()))
    return None


class Checker:
    """Checks certificates for one pair of functions. They share terms and answers, so each is cheaper than the last.

    `layout` says what to inline and how stack objects correspond. Calls of the functions named in `assumed` are taken
    for calls of external code, as are those of unchanged functions. Raises Unsupported for what is not modelled.
    """

    def __init__(
        self,
        source: Function,
        target: Function,
        assumptions: Assumptions,
        layout: Certificate,
        deadline: float | None = None,
        assumed: frozenset[str] = frozenset(),
    ) -> None:
        self._pair, self._assumptions = (source, target), assumptions
        _require_common_ground(source, target)
        callees = Callees(source, target, assumed)
        self._assumed = callees.assumed()
        is_wanted = cache(lambda callee: callees.is_changed(callee) or layout.inlines(callee))
        old, new = inlined(source, is_wanted, None), inlined(target, is_wanted, source)
        require_same_library(old, new)
        expand_calls(old, layout.expands, True, may_choose=layout.folds_as_llvm and not assumptions.from_c)
        expand_calls(new, layout.expands, False, may_choose=False)
        add_library_attributes(old, new)
        for function in (old, new):
            pack_narrow_vectors(function)
            make_reducible(function)
            # In C the size of the frame matters, and would no longer depend on the path.
            if not assumptions.from_c:
                hoist_allocas(function)
            unsink(function)
        self.context = Context(CFG(old), CFG(new), assumptions, layout, deadline)
        if assumptions.is_strict_c:
            self.context.demands = demands_of(self.context.source.cfg, self.context.target.cfg)
        self.has_calls = any(is_event(item) for function in (old, new) for item in function.instructions())
        self._pops_frames = pops_frames(new)
        #: Why no certificate can succeed, if none can.
        self.obstacle = self._obstacle()

    def _obstacle(self) -> str | None:
        source, target = self.context.source, self.context.target
        if self._assumptions.from_c and any(_tests_float_exceptions(side.function) for side in (source, target)):
            return "floating-point exceptions are tested, and are not modelled"
        name = function_attributes.unjustified(source.function, target.cfg)
        return name and f"the target's {name} is not known to hold"

    def execute(self, certificate: Certificate) -> LockstepExecutor:
        """Run both sides. What is left to prove is in the run's obligations."""
        is_ir = not self._assumptions.from_c
        run = Run(
            self.context, certificate, has_calls=self.has_calls, pops_frames=self._pops_frames, is_proof_of_ir=is_ir
        )
        certificate.begin(run)
        source = SourceExecutor(run)
        source.execute_function()
        if is_ir and self.context.undef.ties.tie(run.observed):
            return self.execute(certificate)
        target = LockstepExecutor(source)
        target.execute_function()
        run.well_defined.couple_samples()
        if not is_ir and self.context.objects.has_spaces:
            raise Unsupported("an address space in C")
        if self.obstacle:
            target.at = None
            target.owe_that(run.context.terms.true, run.context.terms.false, self.obstacle)
        return target

    def check(self, certificate: Certificate) -> Refinement:
        """Raises Rejected if the certificate does not show it."""
        if certificate.quantifies and self._assumptions.from_c:
            raise Unsupported("choices of the source in C, where they belong to the compiler or the library")
        repeated = len(self.context.repeated_choices)
        target = self.execute(certificate)
        if len(self.context.repeated_choices) > repeated:
            # The source can now repeat them too.
            target = self.execute(certificate)
        run = target.run
        if not certificate.quantifies:
            target.conclude()
        elif not holds_for_some_choices(run, [goal for each in run.obligations for goal in each.goals()]):
            raise Rejected(Obligation(list, "the source's undef or freeze may not match the target's", None, 0, None))
        is_vacuous = all(run.facts.excludes(guard, Effort.GLANCE) for guard in target.source.endings)
        return Refinement(
            *self._pair,
            self._assumptions,
            self._assumed,
            is_vacuous and not run.is_truncated,
            run.is_truncated,
            _SEAL,
            (self.context.source.function, self.context.target.function),
        )


def _tests_float_exceptions(function: Function) -> bool:
    rows = map(library_function, function.instructions())
    return any(row and row.is_fenv_function and State.FP_EXCEPTIONS in row.reads for row in rows)


def _require_common_ground(source: Function, target: Function) -> None:
    layout = source.module.layout
    if source.signature is not target.signature:
        raise Unsupported(f"a change of type from {source.signature} to {target.signature}")
    if layout.text != target.module.layout.text:
        raise Unsupported("two different data layouts")
    if layout.index_bits() != layout.pointer_bits():
        raise Unsupported("pointers that are wider than their index")
