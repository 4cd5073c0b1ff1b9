"""Holds a function to the promises that its own attributes make about its conduct.

What surely breaks a promise is undefined. What only may break one is a doubt, which matters if the target makes a
promise that the source does not. The tag of a pointer says which parameter it is based on.
"""

import re
from collections.abc import Callable

from burnish.ir.types import PTR
from burnish.smt.solver import Term
from burnish.verify.encoding.contracts import Contract, ParameterContract
from burnish.verify.encoding.pointers import FIRST_CONSTANT, FIRST_LOCAL, UNSURE, Pointer
from burnish.verify.encoding.run import Run
from burnish.verify.encoding.state import State


def _based_on(run: Run, pointer: Pointer, test: Callable[[int, ParameterContract], bool]) -> Term:
    """Whether the pointer is surely based on a parameter that passes the test."""
    tags = (
        tag for index, tag in run.world.tags.items() if tag != UNSURE and test(index, run.contract.parameters[index])
    )
    return run.alg.any(*(run.alg.equals(pointer.tag, tag) for tag in tags))


def _may_be_based_on(run: Run, pointer: Pointer, test: Callable[[int, ParameterContract], bool]) -> Term:
    if not any(test(index, run.contract.parameters[index]) for index in run.world.tags):
        return run.alg.false
    return run.alg.any(_based_on(run, pointer, test), run.alg.equals(pointer.tag, UNSURE))


def _allows(parameter: ParameterContract, is_write: bool) -> bool:
    return parameter.writes if is_write else parameter.reads


def _newly_forbids(run: Run, is_write: bool) -> Callable[[int, ParameterContract], bool]:
    before = run.world.source_contract.parameters
    return lambda index, parameter: _allows(before[index], is_write) and not _allows(parameter, is_write)


def _newly_forbidden_places(run: Run, is_write: bool) -> frozenset[str]:
    before = run.world.source_contract
    return before.writes - run.contract.writes if is_write else before.reads - run.contract.reads


def _is_own_or_constant(run: Run, block: Term) -> Term:
    """Such memory is beneath the notice of `memory(...)`."""
    pointers = run.pointers
    own = (number for number in pointers.locals_of(block) if not run.locals[number].is_argument)
    constants = (number for number in pointers.origins(block) if FIRST_CONSTANT <= number < FIRST_LOCAL)
    return run.alg.any(*(pointers.is_block(block, number) for number in (*own, *constants)))


def check_access(run: Run, state: State, pointer: Pointer, is_write: bool) -> None:
    kind = "write" if is_write else "read"
    if not is_write:
        _check_read_of_written(run, state, pointer)
    forbidden = _based_on(run, pointer, lambda index, parameter: not (parameter.writes or _allows(parameter, is_write)))
    run.fault(state, forbidden, f"a {kind} through a parameter that forbids it")
    run.doubt(state, _may_be_based_on(run, pointer, _newly_forbids(run, is_write)), "a parameter's access")
    allowed = run.contract.writes if is_write else run.contract.reads
    barred = _surely_leaves(run, pointer, allowed | run.contract.writes, is_write)
    run.fault(state, barred, f"a {kind} that the function's memory attribute forbids")
    if _newly_forbidden_places(run, is_write) & {"argmem", "other"}:
        run.doubt(state, _leaves_its_places(run, pointer, allowed), "memory(...)")


def _check_read_of_written(run: Run, state: State, pointer: Pointer) -> None:
    """What may only be written may be read back, and before that reads as poison. Which it is, is not followed."""
    by_parameter = _based_on(run, pointer, lambda index, parameter: parameter.writes and not parameter.reads)
    by_place = _surely_leaves(run, pointer, run.contract.reads, is_write=False) if run.contract.writes else None
    unsettled = by_parameter if by_place is None else run.alg.any(by_parameter, by_place)
    run.doubt(state, unsettled, "writing only")
    if run.is_source:
        run.avoid(state, unsettled)


def _surely_leaves(run: Run, pointer: Pointer, allowed: frozenset[str], is_write: bool) -> Term:
    """Whether an access through the pointer is surely to a kind of memory that is not allowed."""
    alg = run.alg
    if {"argmem", "other"} <= allowed:
        return alg.false
    counts = alg.not_(_is_own_or_constant(run, pointer.block))
    unsure, elsewhere = alg.equals(pointer.tag, UNSURE), alg.equals(pointer.tag, 0)
    through_argument = alg.not_(alg.any(unsure, elsewhere))
    barred = [through_argument] if "argmem" not in allowed else []
    if "other" not in allowed and "errnomem" not in allowed:
        # A constant may be read whatever the function promises.
        barred.append(elsewhere if is_write else alg.all(elsewhere, run.world.traits(pointer.block).writable))
    return alg.all(counts, alg.any(*barred))


def _leaves_its_places(run: Run, pointer: Pointer, allowed: frozenset[str]) -> Term:
    """Whether an access through the pointer may be to a kind of memory that is not allowed."""
    alg = run.alg
    exempt = [_is_own_or_constant(run, pointer.block)]
    if "argmem" in allowed:
        exempt.append(_based_on(run, pointer, lambda index, parameter: True))
    if "other" in allowed:
        exempt.append(alg.true if "argmem" in allowed else alg.equals(pointer.tag, 0))
    return alg.not_(alg.any(*exempt))


def check_capture(
    run: Run,
    state: State,
    pointer: Pointer,
    components: frozenset[str],
    *,
    by_result: bool = False,
    surely: bool = False,
) -> None:
    """Unless the capture is sure, a promise that the source makes too is taken to be kept."""

    def forbids(parameter: ParameterContract) -> bool:
        return not components <= (parameter.returns if by_result else parameter.captures)

    before = run.world.source_contract.parameters
    if run.is_source:
        # Whether this is undefined or gives poison is unsettled. A comparison alone is taken to be harmless.
        if run.steps and run.step.instruction.opcode != "icmp":
            run.avoid(state, _based_on(run, pointer, lambda index, parameter: forbids(parameter)))
        return
    if "read_provenance" in components and not by_result and run.world.tags:
        run.leaks.append((state.guard, pointer))
    broken = _based_on(
        run,
        pointer,
        lambda index, parameter: forbids(parameter) and (surely or by_result or not forbids(before[index])),
    )
    run.doubt(state, broken, "captures(...)")


def check_call(run: Run, state: State, callee: Contract, pointers: list[tuple[Pointer, ParameterContract]]) -> None:
    """The callee must refrain from all that the caller has promised to."""
    for is_write, places in ((False, callee.reads), (True, callee.writes)):
        forbidden = _newly_forbidden_places(run, is_write)
        # A callee's other memory includes what the caller's parameters point to.
        reached = places - {"argmem"}
        run.doubt(state, run.alg.truth(bool(reached & forbidden)), "memory(...)")
        for pointer, parameter in pointers:
            if "argmem" in places and _allows(parameter, is_write):
                _check_passed(run, state, pointer, is_write, forbidden)
        for when, pointer in run.leaks if "other" in places else ():
            _check_leaked(run, state.under(run.alg.all(state.guard, when)), pointer, is_write, forbidden)
    for pointer, parameter in pointers:
        check_capture(run, state, pointer, parameter.captures | parameter.returns)
    for restraint in sorted(new_restraints(run) - callee.restraints):
        harmless = restraint == "norecurse" and "nocallback" in callee.restraints
        run.doubt(state, run.alg.truth(not harmless), restraint)
    if "nofree" not in callee.restraints:
        check_free(run, state, [*(pointer for pointer, _ in pointers), *(pointer for _, pointer in run.leaks)])


def _check_passed(run: Run, state: State, pointer: Pointer, is_write: bool, forbidden: frozenset[str]) -> None:
    run.doubt(state, _may_be_based_on(run, pointer, _newly_forbids(run, is_write)), "a parameter's access")
    if forbidden & {"argmem", "other"}:
        allowed = run.contract.writes if is_write else run.contract.reads
        run.doubt(state, _leaves_its_places(run, pointer, allowed), "memory(...)")


def _check_leaked(run: Run, state: State, pointer: Pointer, is_write: bool, forbidden: frozenset[str]) -> None:
    """A copy of a parameter is still based on it, whoever uses the copy."""
    run.doubt(state, _may_be_based_on(run, pointer, _newly_forbids(run, is_write)), "a parameter's access")
    if "argmem" in forbidden:
        run.doubt(state, _may_be_based_on(run, pointer, lambda index, parameter: True), "memory(...)")


def check_free(run: Run, state: State, pointers: list[Pointer]) -> None:
    before = run.world.source_contract.parameters
    for mine, given in zip(run.contract.parameters, before, strict=True):
        if mine.claim("noalias") is not None and given.claim("noalias") is None:
            from_outside = (run.alg.not_(run.pointers.is_local(pointer.block)) for pointer in pointers)
            run.doubt(state, run.alg.any(*from_outside), "noalias")

    def is_new(index: int, parameter: ParameterContract) -> bool:
        return parameter.claim("nofree") is not None and before[index].claim("nofree") is None

    for pointer in pointers:
        run.doubt(state, _may_be_based_on(run, pointer, is_new), "a parameter's nofree")


def initialises_too_little(source: Run, target: Run, address: Term) -> Term:
    """Whether the target newly promises to write the byte at `address` through a parameter first, and does not."""
    alg, breaches = target.alg, []
    for index, tag in target.world.tags.items():
        ranges = target.contract.parameters[index].claim("initializes")
        if ranges is None or ranges == source.contract.parameters[index].claim("initializes"):
            continue
        offset = alg.distance(address, target.pointers.address(target.world.arguments[index].lanes[0].value))
        bounds = [(int(low), int(high)) for low, high in re.findall(r"(-?\d+), (-?\d+)", ranges)]
        promised = alg.any(*(alg.ult(alg.plus(offset, -low), alg.like(offset, high - low)) for low, high in bounds))
        breaches.append(alg.all(promised, _is_read_first(target, tag, address)))
    return alg.any(*breaches)


def _is_read_first(run: Run, tag: int, address: Term) -> Term:
    """A call that is given the parameter counts as a read, and so does the return."""
    alg, written, early = run.alg, run.alg.false, []
    for step in run.steps:
        for type, lanes in step.call.arguments if step.call else ():
            if type is PTR:
                early.append(
                    alg.all(step.guard, alg.equals(run.pointers.unpack(lanes[0].value).tag, tag), alg.not_(written))
                )
        for access in reversed(step.accesses):
            inside = alg.ult(alg.distance(address, access.pointer.address), access.size)
            touches = alg.all(access.guard, alg.equals(access.pointer.tag, tag), inside)
            if access.is_write:
                written = alg.any(written, touches)
            else:
                early.append(alg.all(touches, alg.not_(written)))
    return alg.any(*early, alg.all(run.returned.guard, alg.not_(written)) if run.returned else alg.false)


def new_restraints(run: Run) -> frozenset[str]:
    """Those that merely follow from `memory(...)` are checked with it."""
    added = run.contract.restraints - run.world.source_contract.restraints
    return added.intersection(run.function.attributes)
