"""For the pass `separate`: weighs each loop nest, and writes the run-time alias checks and the version behind them."""

from collections.abc import Iterator
from functools import partial, reduce
from itertools import combinations

from burnish.analysis.access_ranges import WIDE, AccessRanges, Expression, Formula
from burnish.analysis.alias import Aliasing
from burnish.analysis.cost_model import expected_cycles
from burnish.checker.alias_versioning import AliasVersioning, guard_conditions
from burnish.checker.witness import Step
from burnish.errors import Unsupported
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import SCOPE_DECLARATION, SCOPE_METADATA, loop_obstacle
from burnish.ir.debuginfo import loop_position
from burnish.ir.model import Instruction, ValueMap, instruction_count
from burnish.ir.types import I1, I64, METADATA, PTR, VOID, FunctionType
from burnish.ir.values import Poison, Value, Verbatim, const_int
from burnish.pass_manager import Revision
from burnish.passes.speculation.accumulators import totals_in_memory
from burnish.passes.speculation.cost_model import ExpectedGain
from burnish.passes.speculation.driver import Opportunity
from burnish.passes.speculation.likelihood import Likelihood
from burnish.passes.speculation.versioning import version

_LARGEST_NEST = 300
_MOST_ARRAYS = 6
#: In cycles: the store and the load that carry a total from one iteration to the next; one condition of the guard.
_ROUND_TRIP, _CONDITION = 6, 1

#: The loads and stores through one pointer.
Group = list[Instruction]


def opportunities(likelihood: Likelihood) -> Iterator[Opportunity]:
    cfg = likelihood.cfg
    for nest in cfg.loops:
        if instruction_count(nest.blocks) > _LARGEST_NEST:
            continue
        loops = dict.fromkeys(map(cfg.loop_of.__getitem__, nest.blocks))
        totals = [store for loop in loops for store in totals_in_memory(loop)]
        if not totals or loop_obstacle(cfg, nest):
            continue
        instructions = list(nest.instructions())
        aliasing = Aliasing(cfg.function, instructions)
        try:
            groups, pairs = _rivals(aliasing, nest, totals)
            names = {str(index): group for index, group in enumerate(groups)}
            conditions = guard_conditions(AccessRanges(cfg, nest), names, [(str(a), str(b)) for a, b in pairs])
        except Unsupported:
            continue
        frequencies = likelihood.frequencies
        gain = ExpectedGain(
            cfg.function,
            probability=likelihood.apart([(groups[a][0].operands[-1], groups[b][0].operands[-1]) for a, b in pairs]),
            gain=sum(frequencies.block[store.block] for store in totals) * _ROUND_TRIP,
            guard=frequencies.entries(nest) * len(conditions) * _CONDITION,
            present=expected_cycles(frequencies, instructions),
            growth=len(instructions) + len(conditions),
        )
        guess = f"the {len(groups)} arrays of this loop are likely apart"
        remark = gain.remark("separate", loop_position(nest), guess, "it now has a version that relies on that")
        yield Opportunity(list(nest.blocks), remark, partial(separate, nest, groups, pairs))


def _rivals(aliasing: Aliasing, nest: Loop, totals: list[Instruction]) -> tuple[list[Group], list[tuple[int, int]]]:
    """The groups of accesses that may meet another, and which may meet which."""
    by_origin: dict[frozenset[Value], Group] = {}
    for access in nest.instructions():
        if access.opcode in ("load", "store"):
            if access.flags or any(kind in access.metadata for kind in SCOPE_METADATA):
                raise Unsupported("an access that is ordered, or has a scope already")
            by_origin.setdefault(aliasing.origins(access.operands[-1]), []).append(access)
    meeting = [(a, b) for a, b in combinations(by_origin.values(), 2) if aliasing.may_meet(a, b)]
    groups = [group for group in by_origin.values() if any(group in pair for pair in meeting)]
    if len(groups) > _MOST_ARRAYS or not any(store in group for store in totals for group in groups):
        raise Unsupported("nothing to gain")
    return groups, [(groups.index(a), groups.index(b)) for a, b in meeting]


def separate(nest: Loop, groups: list[Group], pairs: list[tuple[int, int]]) -> Revision:
    versions = version(nest, lambda builder, _: builder.freeze(Poison(I1)))
    source, header = versions.function, versions.fast_block(nest.header)
    metadata = source.module.metadata
    domain = metadata.add('distinct !{!self, !"burnish.apart"}')
    scopes = [metadata.add(f"distinct !{{!self, {domain}}}") for _ in groups]
    members = {scope: list(map(versions.fast_instruction, group)) for scope, group in zip(scopes, groups, strict=True)}
    apart = [(scopes[a], scopes[b]) for a, b in pairs]
    cfg = CFG(source)
    (preheader,) = cfg.entries(cfg.loop_of[header])
    target, value_map = source.copy()
    choice = value_map.block(cfg.predecessors[preheader][0]).instructions[-2]
    guard = _GuardWriter(Builder.before(choice), value_map)
    conditions = guard_conditions(AccessRanges(cfg, cfg.loop_of[header]), members, apart)
    choice.operands = [reduce(partial(guard.builder.binary, "and"), list(map(guard.write, conditions)))]
    declare = source.module.declare(SCOPE_DECLARATION, FunctionType(VOID, (METADATA,), False))
    for scope, group in members.items():
        own = metadata.add(f"!{{{scope}}}")
        others = metadata.add(f"!{{{', '.join(b for pair in apart for a, b in (pair, pair[::-1]) if a == scope)}}}")
        Builder.before(value_map.block(preheader).terminator).call(declare, Verbatim(METADATA, own))
        for access in map(value_map.instruction, group):
            access.metadata = {**access.metadata, "alias.scope": own, "noalias": others}
    steps = [versions.step(), Step(target, AliasVersioning(value_map, header, members, apart))]
    return Revision(
        steps, [versions.plain, value_map], [value_map.block(versions.fast_block(block)) for block in nest.blocks]
    )


class _GuardWriter:
    def __init__(self, builder: Builder, value_map: ValueMap) -> None:
        self.builder, self._value_map = builder, value_map
        self._written: dict[Expression, Value] = {}

    def write(self, expression: Expression) -> Value:
        if isinstance(expression, int):
            return const_int(WIDE, expression)
        if expression not in self._written:
            self._written[expression] = (
                self._formula(expression) if isinstance(expression, Formula) else self._leaf(expression)
            )
        return self._written[expression]

    def _formula(self, formula: Formula) -> Value:
        left, right = self.write(formula.left), self.write(formula.right)
        if formula.operator in ("smin", "smax"):
            return self.builder.intrinsic(formula.operator, WIDE, left, right)
        is_comparison = formula.operator in ("sle", "slt", "eq")
        return (self.builder.icmp if is_comparison else self.builder.binary)(formula.operator, left, right)

    def _leaf(self, value: Value) -> Value:
        frozen = self.builder.freeze(self._value_map.value(value))
        return self.builder.cast(
            "sext", self.builder.cast("ptrtoint", frozen, I64) if value.type is PTR else frozen, WIDE
        )
