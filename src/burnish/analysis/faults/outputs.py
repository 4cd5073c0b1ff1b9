"""How a faulty run differs from the golden one, as seen from outside."""

from collections.abc import Iterator
from dataclasses import replace

from burnish.analysis.faults.hyperball import Distance
from burnish.analysis.faults.memory import Memory, Write
from burnish.analysis.faults.model import Hazard
from burnish.analysis.faults.runs import RETURN, Gap, Observation, Run
from burnish.analysis.faults.solving import Simplified
from burnish.analysis.faults.world import Object
from burnish.ir.model import Block
from burnish.smt.solver import Term


def compare(alg: Simplified, golden: Run, faulty: Run, seen: Observation) -> None:
    """Set one observation of the faulty run against each that the golden run may make in its place."""
    for expected in golden.observations:
        same_epoch = alg.eq(expected.epoch, seen.epoch)
        if same_epoch == alg.false:
            continue
        both = alg.all(expected.path.condition, seen.path.condition, same_epoch)
        if expected.kind != seen.kind:
            faulty.wrong_calls.append(both)
            continue
        faulty.wrong_addresses += (
            alg.all(both, alg.ne(a, b)) for a, b in zip(expected.critical, seen.critical, strict=True)
        )
        gaps = [Gap(both, a, b) for a, b in zip(expected.words, seen.words, strict=True) if a != b]
        gaps += _memory_gaps(alg, both, golden.memory, expected, faulty.memory, seen)
        faulty.gaps += gaps


def _memory_gaps(
    alg: Simplified, both: Term, golden: Memory, expected: Observation, faulty: Memory, seen: Observation
) -> Iterator[Gap]:
    """Each word that either run has stored since its last outside call counts once."""
    counted: list[tuple[Term, Write]] = []
    for write in dict.fromkeys([*_writes(alg, golden, expected), *_writes(alg, faulty, seen)]):
        access, bits = write.access, alg.bits(write.value)
        before = alg.extract(golden.read(replace(access, path=expected.path), expected.entries), 0, bits)
        after = alg.extract(faulty.read(replace(access, path=seen.path), seen.entries), 0, bits)
        if before == after:
            continue
        is_recent = alg.all(access.path.condition, alg.eq(access.epoch, seen.epoch))
        repeats = (
            alg.all(condition, golden.coincide(other.access.place, access.place))
            for condition, other in counted
            if alg.bits(other.value) == bits
        )
        yield Gap(alg.all(both, is_recent, alg.not_(alg.any(*repeats))), before, after)
        counted.append((is_recent, write))


def _writes(alg: Simplified, memory: Memory, observation: Observation) -> Iterator[Write]:
    for entry in memory.log[: observation.entries]:
        is_shown = isinstance(entry, Write) and _shows(observation, entry.access.place.object)
        if is_shown and isinstance(entry, Write) and alg.eq(entry.access.epoch, observation.epoch) != alg.false:
            yield entry


def _shows(observation: Observation, object: Object) -> bool:
    if isinstance(observation.kind, Block):
        return True
    return not (object.is_local if observation.kind == RETURN else object.is_private)


def is_defined(alg: Simplified, golden: Run) -> Term:
    """The inputs that count are those on which the golden run does nothing undefined, and sets off no check."""
    strays = (golden.memory.strays(access, None) for access in golden.memory.accesses)
    return alg.not_(alg.any(*golden.traps, *golden.alarms, *strays))


def hazards(alg: Simplified, golden: Run, faulty: Run) -> dict[Hazard, Term]:
    """When the faulty run goes wrong in each way that has no distance. Overruns are the caller's business."""
    valid = golden.memory.accesses
    known = set(valid)
    strays = (faulty.memory.strays(access, valid) for access in faulty.memory.accesses if access not in known)
    return {
        Hazard.OUT_OF_BOUNDS: alg.any(*strays, *faulty.wrong_addresses),
        Hazard.CRASH: alg.any(*faulty.traps),
        Hazard.CALLS: alg.any(*faulty.wrong_calls),
    }


def error(alg: Simplified, distance: Distance, faulty: Run) -> Term:
    """The measure of the distance between the outputs."""
    parts = ((gap.condition, distance.part(alg, gap.golden, gap.faulty)) for gap in faulty.gaps)
    return distance.total(alg, (alg.ite(condition, part, alg.like(part, 0)) for condition, part in parts))
