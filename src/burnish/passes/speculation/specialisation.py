"""The pass `specialise`: value specialisation of a function, a loop, a division or an indirect call.

    for (...) s += a[i] % v;        =>      if (v == 1009) for (...) s += a[i] % 1009;
                                            else           for (...) s += a[i] % v;

It runs before vectorisation, so that LLVM unrolls, vectorises or inlines the copy in which the value is known.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial, reduce
from typing import NamedTuple

from burnish.analysis.cost_model import cycles, expected_cycles
from burnish.analysis.induction import ExitTest
from burnish.analysis.specialisation_candidates import MOST_TRIPS, Candidate, CandidateUse
from burnish.findings import Remark
from burnish.ir.builder import Builder
from burnish.ir.cfg import CFG, Loop
from burnish.ir.clone import cloning_obstacle, loop_obstacle
from burnish.ir.debuginfo import loop_position, position
from burnish.ir.graph import postorder
from burnish.ir.model import Argument, Function, Instruction, ValueMap, instruction_count
from burnish.ir.types import IntType
from burnish.ir.values import Constant, ConstInt, Symbol, Value
from burnish.options import Options
from burnish.pass_manager import Context, Guess, Proposal, Revision
from burnish.passes.speculation.cost_model import ExpectedGain
from burnish.passes.speculation.driver import Opportunity, speculate
from burnish.passes.speculation.likelihood import Likelihood, LikelyValue
from burnish.semantics.concrete import fold
from burnish.semantics.operations import basic_operation_of, operands_of

_LARGEST_PART = 400
_LARGEST_CALLEE = 60
#: A stride or a size in bytes is worth knowing only while LLVM can do with a few vectors.
_WIDEST_STRIDE, _LARGEST_SIZE = 8, 64
#: In cycles: a test and its branch; a division by a constant; a call that is inlined; entering a loop.
_GUARD, _CONSTANT_DIVISION, _CALL, _LOOP_ENTRY = 1, 5, 10, 10
_MISPREDICTION = 15
_NOT_INTERPOSED = frozenset(["dso_local", "hidden", "protected", "linkonce_odr", "weak_odr"])

Known = Mapping[Value, Constant]


def wanted(function: Function, options: Options) -> bool:
    return options.profile_use is not None or any(_plans(Likelihood(CFG.of(function), options)))


def run(function: Function, context: Context) -> Iterator[Proposal | Remark]:
    return speculate(function, context, _opportunities)


class _Benefit(NamedTuple):
    candidate: Candidate
    #: Such as "this divisor is likely 7".
    description: str
    cycles: float


class _Plan(NamedTuple):
    guess: LikelyValue
    known: Known
    benefits: list[_Benefit]


def _plans(likelihood: Likelihood) -> Iterator[_Plan]:
    users = cache(likelihood.cfg.function.users)
    for guess in likelihood.guesses():
        known = _consequences(guess, users())
        if benefits := [
            each
            for candidate in likelihood.specialisation_candidates
            if (each := _benefit(likelihood, candidate, known))
        ]:
            yield _Plan(guess, known, benefits)


def _opportunities(likelihood: Likelihood) -> Iterator[Opportunity]:
    """The largest parts come first, since one test there serves all that is inside."""
    cfg, plans = likelihood.cfg, list(_plans(likelihood))
    for plan in plans:
        if _is_for_the_function(cfg, plan):
            yield _opportunity(likelihood, cfg.function, plan)
    for loop in cfg.loops if plans else ():
        if instruction_count(loop.blocks) > _LARGEST_PART or loop_obstacle(cfg, loop):
            continue
        for plan in plans:
            inside = [benefit for benefit in plan.benefits if benefit.candidate.at.block in loop]
            if inside and not loop.defines(plan.guess.value):
                yield _opportunity(likelihood, loop, plan._replace(benefits=inside))
    for plan in plans:
        for benefit in plan.benefits:
            if benefit.candidate.role in (
                CandidateUse.DIVISOR,
                CandidateUse.TARGET,
                CandidateUse.SIZE,
            ) and not cloning_obstacle([benefit.candidate.at.block]):
                yield _opportunity(likelihood, benefit.candidate.at, plan._replace(benefits=[benefit]))


def _is_for_the_function(cfg: CFG, plan: _Plan) -> bool:
    """An argument that helps in several places, which make up much of the function, is tested once for them all."""
    if (
        not isinstance(plan.guess.value, Argument)
        or instruction_count(cfg.order) > _LARGEST_PART
        or cloning_obstacle(cfg.order)
    ):
        return False
    from burnish.passes.speculation.versioning import has_plain_entry

    nests = [loop for loop in cfg.loops if loop.parent is None]
    uses = [benefit.candidate.at for benefit in plan.benefits]
    places = {next((nest for nest in nests if use.block in nest), use) for use in uses}
    covered = {block for place in places for block in (place.blocks if isinstance(place, Loop) else [place.block])}
    return (
        len(places) > 1
        and 2 * instruction_count(covered) >= instruction_count(cfg.order)
        and has_plain_entry(cfg.function)
    )


def _consequences(guess: LikelyValue, users: Mapping[Value, list[Instruction]]) -> Known:
    """The guessed value, and the integers that are computed from it and constants alone."""
    known = {guess.value: guess.constant}
    pending = list(users.get(guess.value, ()))
    for instruction in pending:
        if instruction not in known and (operation := basic_operation_of(instruction)):
            result = fold(operation, [known.get(operand, operand) for operand in operands_of(instruction)])
            if isinstance(result, ConstInt):
                known[instruction] = result
                pending += users.get(instruction, ())
    return known


def _benefit(likelihood: Likelihood, candidate: Candidate, known: Known) -> _Benefit | None:
    if candidate.test is not None:
        return _trip_benefit(likelihood, candidate, candidate.test, known)
    constant, runs = known.get(candidate.value), likelihood.frequencies.block[candidate.at.block]
    if candidate.role is CandidateUse.TARGET and isinstance(constant, Symbol) and _can_inline(candidate.at, constant):
        return _Benefit(candidate, f"the target of this call is likely {constant.name}", runs * _CALL)
    if not isinstance(constant, ConstInt) or not constant.value:
        return None
    description = f"this {candidate.role} is likely {constant}"
    if candidate.role is CandidateUse.DIVISOR:
        return _Benefit(candidate, description, runs * (cycles(candidate.at) - _CONSTANT_DIVISION))
    if candidate.role is CandidateUse.SIZE and constant.value <= _LARGEST_SIZE:
        return _Benefit(candidate, description, runs * _CALL)
    if candidate.role is CandidateUse.STRIDE and abs(constant.signed) <= _WIDEST_STRIDE:
        loop = likelihood.cfg.loop_of[candidate.at.block]
        return _Benefit(candidate, description, expected_cycles(likelihood.frequencies, loop.instructions()) / 2)
    return None


def _trip_benefit(likelihood: Likelihood, candidate: Candidate, test: ExitTest, known: Known) -> _Benefit | None:
    start, bound = (known.get(end, end) for end in (test.counter.start, test.bound))
    if candidate.value in known:
        trips = test._replace(counter=test.counter._replace(start=start), bound=bound).runs
    elif candidate.value is test.bound and not isinstance(start, Constant):
        trips = _window(likelihood, candidate, known)
    else:
        return None
    if trips is None or trips > MOST_TRIPS:
        return None
    frequencies, loop = likelihood.frequencies, likelihood.cfg.loop_of[candidate.at.block]
    own = expected_cycles(frequencies, loop.instructions()) * min(trips / frequencies.trips(loop), 1)
    return _Benefit(candidate, f"this trip count is likely {trips}", own / 3 + frequencies.entries(loop) * _LOOP_ENTRY)


def _window(likelihood: Likelihood, candidate: Candidate, known: Known) -> int | None:
    """The trips of a loop such as `for (j = i; j < i + width; j++)`, of whose ends only the distance is known."""
    widths = [known[value] for value in postorder([candidate.value], likelihood.computed_from) if value in known]
    if not widths or not isinstance(widths[0], ConstInt) or not 0 < widths[0].value <= MOST_TRIPS:
        return None
    counted = likelihood.frequencies.trips(likelihood.cfg.loop_of[candidate.at.block])
    return round(counted) if likelihood.is_profiled else widths[0].value


def _can_inline(call: Instruction, target: Symbol) -> bool:
    callee = call.block.function.module.functions.get(target.name)
    if callee is None or call.site is None or "musttail" in call.flags or "noinline" in callee.attributes:
        return False
    fits = (callee.signature, callee.convention) == (call.site.signature, call.site.convention)
    # In a shared library, a pointer to an exported function may lead to the program's own version of it.
    is_final = callee.is_local or not _NOT_INTERPOSED.isdisjoint(callee.keywords)
    return fits and is_final and 0 < instruction_count(callee.blocks) <= _LARGEST_CALLEE


def _opportunity(likelihood: Likelihood, part: Function | Loop | Instruction, plan: _Plan) -> Opportunity:
    frequencies, known = likelihood.frequencies, plan.known
    if isinstance(part, Instruction):
        instructions, tests, copied = [part], frequencies.block[part.block], "it"
    elif isinstance(part, Loop):
        instructions, tests = list(part.instructions()), frequencies.entries(part)
        copied = f"the loop at line {loop_position(part).line}"
    else:
        instructions, tests = [item for item in likelihood.cfg.index if item.opcode != "alloca"], 1.0
        copied = "the function"
    members = set(instructions)
    used = (operand for item in instructions for operand in item.operands)
    inputs = {value: known[value] for value in used if value in known and value not in members}
    if isinstance(part, Instruction):
        inputs = {plan.benefits[0].candidate.value: known[plan.benefits[0].candidate.value]}
    gain = ExpectedGain(
        likelihood.cfg.function,
        plan.guess.probability,
        gain=sum(benefit.cycles for benefit in plan.benefits),
        guard=tests * (_GUARD * len(inputs) + _MISPREDICTION * (1 - plan.guess.probability)),
        present=expected_cycles(frequencies, instructions),
        growth=len(instructions) + 2 * len(inputs),
    )
    best = max(plan.benefits, key=lambda benefit: benefit.cycles)
    remark = gain.remark(
        "specialise", position(best.candidate.at), best.description, f"{copied} now has a version for that"
    )
    blocks = list(dict.fromkeys(item.block for item in instructions))
    guess = Guess(likelihood.cfg.function, plan.guess.value, plan.guess.constant)
    return Opportunity(blocks, remark, lambda: replace(specialise(part, instructions, inputs), guesses=[guess]))


def specialise(part: Function | Loop | Instruction, instructions: list[Instruction], inputs: Known) -> Revision:
    from burnish.passes.speculation.versioning import version

    def test(builder: Builder, value_map: ValueMap) -> Value:
        equalities = [
            builder.freeze(builder.icmp("eq", value_map.value(value), known)) for value, known in inputs.items()
        ]
        return builder.freeze(reduce(partial(builder.binary, "and"), equalities))

    versions = version(part, test)
    constants = {versions.plain.value(value): constant for value, constant in inputs.items()}
    for copy in map(versions.fast_instruction, instructions):
        # Equal addresses may differ in provenance, so a pointer is replaced only where it is called.
        for index, operand in enumerate(copy.operands):
            if operand in constants and (isinstance(operand.type, IntType) or (copy.site and index == 0)):
                copy.operands[index] = constants[operand]
    # The profile's branch weights come from the runs that now take the other version.
    for item in map(versions.plain.instruction, instructions):
        item.metadata = {kind: node for kind, node in item.metadata.items() if kind != "prof"}
    return Revision([versions.step()], [versions.plain], [versions.plain.instruction(instructions[0]).block])
