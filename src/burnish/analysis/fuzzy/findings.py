"""`burnish analyze likely`: what the four fuzzy analyses find, in source terms."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

from burnish.analysis.branch_probability import arms
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.cost_model import cycles
from burnish.analysis.descriptions import describe_instruction
from burnish.analysis.fuzzy.alias import Aliases
from burnish.analysis.fuzzy.constants import FuzzyConstants
from burnish.analysis.fuzzy.lazy_code_motion import CodeMotion
from burnish.analysis.fuzzy.learned import Evidence
from burnish.analysis.fuzzy.local_predicates import LocalPredicates
from burnish.analysis.fuzzy.logic import Interval, Join, TNorm, Type1, Type2
from burnish.analysis.fuzzy.recursive_fields import RecursiveFields
from burnish.analysis.fuzzy.shape import Shape, Shapes, Structure, structures
from burnish.analysis.fuzzy.ssa_propagation import OTHER, Member
from burnish.analysis.induction import unconverted
from burnish.analysis.specialisation_candidates import CandidateUse, specialisation_candidates
from burnish.errors import Position
from burnish.findings import Finding, Severity
from burnish.ir.cfg import Edge, Loop
from burnish.ir.debuginfo import function_position, loop_position, position, source_variables
from burnish.ir.graph import postorder
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import VOID
from burnish.ir.values import NULL, Constant, ConstInt, Symbol, Value
from burnish.profile.sites import address_operands, base_of
from burnish.semantics.effects import effects_of

#: The least degree that is called likely, and the least at which an alias is mentioned.
_LIKELY, _POSSIBLE = 0.6, 0.05
_EXPENSIVE = 15
#: Of a structure whose shape is sought, and of a loop from which code might move.
_MOST_POINTERS, _MOST_BLOCKS = 24, 300
_PRIORITY = {
    CandidateUse.DIVISOR: 0.7,
    CandidateUse.TARGET: 0.5,
    CandidateUse.BOUND: 0.4,
    CandidateUse.STRIDE: 0.4,
    CandidateUse.SIZE: 0.3,
    None: 0.05,
}


@dataclass(frozen=True, kw_only=True)
class Likely(Finding):
    kind: ClassVar[str] = "likely"

    #: `motion`, `constant`, `shape` or `alias`.
    analysis: str
    subject: str
    #: The claim, such as a constant or `list`, and how nearly it holds.
    claim: str
    degree: float
    #: The other claims that were weighed, and for motion the degrees of `delete` and of each `insert`.
    degrees: Mapping[str, float]
    #: Where the analysis had to guess at memory, the type-2 degree.
    doubt: Interval | None = None
    #: How far from a fixed point the solver may have stopped.
    residual: float = 0.0


class LikelyAnalysis:
    """One module in SSA form with debug information, and what a profile has seen in its functions."""

    def __init__(self, module: Module, evidence: Mapping[Function, Evidence], norm: TNorm = TNorm.MINIMUM) -> None:
        self.module, self.evidence, self.norm = module, evidence, norm
        self.calls = CallGraph([module])
        seen = (lambda function: evidence[function].constants()) if evidence else None
        self.constants = FuzzyConstants(self.calls, norm, seen=seen)
        self.aliases = Aliases(self.calls, norm)
        self.links = RecursiveFields(module)

    def findings(self) -> Iterator[Likely]:
        for function in self.module.definitions():
            yield from self.findings_of(function)

    def findings_of(self, function: Function) -> list[Likely]:
        report = _Report(self, function)
        found = [*report.motion(), *report.constants(), *report.shapes(), *report.aliases()]
        return list({str(each): each for each in sorted(found, key=lambda each: each.position)}.values())


class _Report:
    def __init__(self, analysis: LikelyAnalysis, function: Function) -> None:
        self._analysis, self._function = analysis, function
        self._frequencies = analysis.calls.frequencies(function)
        self._cfg = self._frequencies.cfg
        self._variables = source_variables(function)
        self._changes: dict[Loop | None, LocalPredicates] = {}

    def motion(self) -> Iterator[Likely]:
        twins: dict[tuple[object, ...], list[Instruction]] = {}
        for item in self._cfg.index:
            # A call without arguments only names something, as that behind `errno` does.
            if cycles(item) < _EXPENSIVE or item.type is VOID or len(item.operands) == 1:
                continue
            if (effects := effects_of(item)).is_read_only or effects.only_sets_errno:
                if loop := self._cfg.loop_of.get(item.block):
                    yield from self._repeated(item, loop) if len(loop.blocks) <= _MOST_BLOCKS else ()
                elif not effects.reads_memory:
                    twins.setdefault((item.opcode, *item.operands), []).append(item)
        for group in twins.values():
            yield from self._redundant(group) if len(group) > 1 else ()

    def _repeated(self, item: Instruction, loop: Loop) -> Iterator[Likely]:
        changes = self._changes[loop] = self._changes.get(loop) or LocalPredicates(self._frequencies, loop)
        evidence = self._analysis.evidence.get(self._function)
        degree = changes.repeats(item, evidence.stays if evidence else lambda _: None)
        if degree < _LIKELY:
            return
        events = changes.of_inputs(item)
        doubt = changes.motion([item], events, Type2(TNorm.PRODUCT), steady=True).redundant(item.block)
        motion = changes.motion([item], events, Type1(self._analysis.norm))
        places = self._insertions(motion)
        subject, delete = f"this {describe_instruction(item)}", motion.delete(item.block)
        message = f"{subject} likely repeats its last result in the loop at line {loop_position(loop).line}"
        advice = f"; it could be computed {' and '.join(places)} instead" if places and delete >= _LIKELY else ""
        priority = degree * self._expense(item)
        finding = self._finding(position(item), f"{message} ({_shown(degree)}){advice}", priority)
        yield Likely(
            **vars(finding),
            analysis="motion",
            subject=subject,
            claim="repeats",
            degree=degree,
            degrees={"delete": delete, **places},
            doubt=doubt if doubt.low < doubt.high else None,
            residual=motion.later.residual,
        )

    def _expense(self, item: Instruction) -> float:
        callee = self._analysis.module.functions.get(item.callee or "")
        if callee is None or not callee.is_definition:
            return 0.5
        return 0.8 if self._analysis.calls.frequencies(callee).cfg.loops else 0.2

    def _redundant(self, twins: list[Instruction]) -> Iterator[Likely]:
        changes = LocalPredicates(self._frequencies, None)
        motion = changes.motion(twins, changes.of(twins[0].operands), Type1(self._analysis.norm))
        for number, item in enumerate(twins[1:], start=1):
            degree = 1.0 if item.block is twins[number - 1].block else motion.redundant(item.block)
            if degree >= _LIKELY:
                subject = f"this {describe_instruction(item)}"
                message = f"{subject} has likely been computed already, at line {position(twins[0]).line}"
                finding = self._finding(position(item), f"{message} ({_shown(degree)})", 0.1 * degree)
                degrees = {"delete": motion.delete(item.block)}
                yield Likely(
                    **vars(finding),
                    analysis="motion",
                    subject=subject,
                    claim="redundant",
                    degree=degree,
                    degrees=degrees,
                )

    def _insertions(self, motion: CodeMotion[float]) -> dict[str, float]:
        edges = ((source, block) for block in self._cfg.order for source in self._cfg.predecessors[block])
        degrees = {edge: motion.insert(edge) for edge in edges}
        return {self._place(edge): degree for edge, degree in degrees.items() if degree >= _LIKELY}

    def _place(self, edge: Edge) -> str:
        source, target = edge
        loop = self._cfg.loop_of.get(target)
        if loop and source not in loop:
            return f"before the loop at line {loop_position(loop).line}"
        return f"after line {position(source.instructions[-2:][0]).line}"

    def constants(self) -> Iterator[Likely]:
        told: set[Value] = set()
        for candidate in specialisation_candidates(self._cfg):
            value = unconverted(candidate.value)
            told.add(value)
            name = f"the {candidate.role} {self._name(value)}" if self._name(value) else f"this {candidate.role}"
            yield from self._constant(
                candidate.value, name, position(candidate.at), candidate.role, candidate.at.block in self._cfg.loop_of
            )
        for value, variable in self._variables.items():
            if value not in told and not variable.is_address and not self._is_carried(value):
                if isinstance(value, Argument):
                    yield from self._constant(value, variable.name, function_position(self._function))
                elif isinstance(value, Instruction) and value.block in self._cfg.rank:
                    yield from self._constant(value, variable.name, position(value))

    def _is_carried(self, value: Value) -> bool:
        """What a loop's variable holds rests on the trip count, which is too rough a guess to be told."""
        calls = self._analysis.calls
        for source in postorder(calls.passed(value) if isinstance(value, Argument) else [value], arms):
            if isinstance(source, Instruction) and source.opcode == "phi":
                loop = calls.frequencies(source.block.function).cfg.loop_of.get(source.block)
                if loop and loop.header is source.block:
                    return True
        return False

    def _constant(
        self, value: Value, subject: str, where: Position, role: CandidateUse | None = None, is_hot: bool = True
    ) -> Iterator[Likely]:
        constants = self._analysis.constants
        likely = constants.likely(value)
        degrees = {name: degree for constant, degree in likely.items() if (name := self._spelled(constant))}
        for claim, degree in list(degrees.items())[:1]:
            # A variable that is plainly constant is no news, and a candidate that is zero is not in use.
            is_news = degree < 1 if role is None else claim not in ("0", "NULL")
            if degree >= _LIKELY and is_news:
                rivals = "".join(
                    f", or {name} ({_shown(own)})" for name, own in degrees.items() if _POSSIBLE < own < degree
                )
                priority = degree * _PRIORITY[role] * (1 if is_hot else 0.3) * (1 if degree < 1 else 0.3)
                finding = self._finding(where, f"{subject} is likely {claim} ({_shown(degree)}){rivals}", priority)
                yield Likely(
                    **vars(finding),
                    analysis="constant",
                    subject=subject,
                    claim=claim,
                    degree=degree,
                    degrees=degrees,
                    residual=constants.residuals.get(value, 0.0),
                )

    def _spelled(self, constant: Constant) -> str | None:
        if isinstance(constant, Symbol):
            return constant.name if constant.name in self._analysis.module.functions else None
        return "NULL" if constant is NULL else str(constant) if isinstance(constant, ConstInt) else None

    def shapes(self) -> Iterator[Likely]:
        for structure in structures(self._function, self._analysis.links):
            if structure.sites and len(structure.pointers) <= _MOST_POINTERS:
                yield from self._shape(structure)

    def _shape(self, structure: Structure) -> Iterator[Likely]:
        links, logic = self._analysis.links, Type1(self._analysis.norm)
        informed = self._analysis.constants.frequencies(self._function)
        analysis = Shapes(structure, links, informed, logic)
        shape = analysis.shape()
        degrees = alone = _kinds(shape, logic)
        if informed.probabilities != self._frequencies.probabilities:
            alone = _kinds(Shapes(structure, links, self._frequencies, logic).shape(), logic)
        if not degrees:
            return
        claim = max(degrees, key=degrees.__getitem__)
        worst = Shapes(structure, links, self._frequencies, Type2(), Join.HULL).shape()
        is_sure = not worst.shared.high and not worst.cyclic.high and all(map(links.is_new, structure.sites))
        names = ", ".join(links.names[field] for field, degree in shape.links.items() if degree > _POSSIBLE)
        subject = str(structure.struct).lstrip("%").replace(".", " ", 1)
        described = {"list": "a list", "tree": "a tree", "shared": "a graph with shared nodes", "cyclic": "a cycle"}
        message = f"by {names}, these nodes of {subject} likely form {described[claim]} ({_shown(degrees[claim])}"
        if alone and abs(alone[claim] - degrees[claim]) > _POSSIBLE:
            message += f"; {_shown(alone[claim])} without the likely constants"
        message += "); no path here makes a cycle or shares a node" if is_sure else ")"
        yield Likely(
            **vars(self._finding(position(structure.sites[0]), message, 0.1)),
            analysis="shape",
            subject=subject,
            claim=claim,
            degree=degrees[claim],
            degrees=degrees,
            doubt=None if is_sure else Interval(0.0, 1.0),
            residual=analysis.residual,
        )

    def aliases(self) -> Iterator[Likely]:
        """Between the named pointers of a loop, where it writes through one of them."""
        aliases = self._analysis.aliases
        for loop in self._cfg.loops:
            written: dict[Value, bool] = {}
            for item in loop.instructions() if loop.parent is None else ():
                for index in address_operands(item):
                    base = base_of(item.operands[index])
                    if self._name(base) and not isinstance(base, Constant) and not self._variables[base].is_address:
                        written[base] = written.get(base, False) or index == 1
            objects = {pointer: [v for v in aliases.state(pointer) if v is not OTHER] for pointer in written}
            # One allocation in a loop stands for many objects.
            known = [pointer for pointer, own in objects.items() if own and not any(map(loop.defines, own))]
            for first, second in combinations(known, 2):
                is_pair = (written[first] or written[second]) and self._name(first) != self._name(second)
                if is_pair and (
                    (found := self._alias(loop, first, second)).claim == "alias" or found.degree >= _LIKELY
                ):
                    yield found

    def _alias(self, loop: Loop, first: Value, second: Value) -> Likely:
        aliases = self._analysis.aliases
        degree, subject = aliases.alias(first, second), f"{self._name(first)} and {self._name(second)}"
        one, other = aliases.state(first), aliases.state(second)
        common = {self._object(v): aliases.logic.both(one[v], other[v]) for v in one if v in other and v is not OTHER}
        if degree >= _POSSIBLE:
            likeliest = max(common, key=common.__getitem__)
            verb = "likely" if degree >= _LIKELY else "may"
            claim, message = "alias", f"{subject} {verb} both point into {likeliest} ({_shown(degree)})"
        else:
            # What is unknown of one pointer speaks neither for nor against.
            degree = math.prod(1 - each.get(OTHER, 0.0) for each in (one, other)) * (1 - degree)
            claim, message = "apart", f"{subject} point into different objects ({_shown(degree)})"
        finding = self._finding(loop_position(loop), message, 0.2 * degree if claim == "alias" else 0.05 * degree)
        return Likely(**vars(finding), analysis="alias", subject=subject, claim=claim, degree=degree, degrees=common)

    def _object(self, origin: Member) -> str:
        if isinstance(origin, Symbol):
            return origin.name.rpartition(".")[2] if origin.name[0] != "." else "a string literal"
        assert isinstance(origin, Instruction)
        return origin.name if origin.opcode == "alloca" else f"the block allocated at line {position(origin).line}"

    def _name(self, value: Value) -> str:
        return self._variables[value].name if value in self._variables else ""

    def _finding(self, where: Position, message: str, priority: float) -> Finding:
        severity = Severity.REMARK if priority >= 0.4 else Severity.NOTE
        name = self._function.name
        return Finding(position=where, function=name, message=message, severity=severity, priority=round(priority, 3))


def _kinds(shape: Shape[float], logic: Type1) -> dict[str, float]:
    """The degree of each kind of structure, given that the function makes a link at all."""
    linked, *others = sorted(shape.links.values(), reverse=True)
    if linked <= 0:
        return {}
    in_arrays = (degree for field, degree in shape.links.items() if field.is_array)
    branches, shared, cyclic = (
        min(each / linked, 1.0) for each in (max([0, *others, *in_arrays]), shape.shared, shape.cyclic)
    )
    plain = logic.negate(logic.either(shared, cyclic))
    return {
        "cyclic": cyclic,
        "shared": logic.unless(shared, cyclic),
        "tree": logic.both(plain, branches),
        "list": logic.unless(plain, branches),
    }


def _shown(degree: float) -> str:
    return f"{degree:.3g}" if degree > 0.99 else f"{degree:.2f}"
