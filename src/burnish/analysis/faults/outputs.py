"""How a faulty run differs from the golden one, as seen from outside."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from burnish.analysis.faults.context import Object, Place, World
from burnish.analysis.faults.hyperball import Distance
from burnish.analysis.faults.memory import Access, Memory, Write
from burnish.analysis.faults.model import Hazard
from burnish.analysis.faults.runs import RETURN, Gap, Observation, Run
from burnish.analysis.faults.simplifier import Simplified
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
    recent: dict[tuple[Place, int], list[Access]] = {}
    for write in dict.fromkeys([*_writes(alg, golden, expected), *_writes(alg, faulty, seen)]):
        recent.setdefault((write.access.place, alg.bits(write.value)), []).append(write.access)
    counted: list[tuple[Term, Place, int]] = []
    for (place, bits), stores in recent.items():
        access = min(stores, key=lambda store: store.align)
        before = alg.extract(golden.read(replace(access, path=expected.path), expected.entries), 0, bits)
        after = alg.extract(faulty.read(replace(access, path=seen.path), seen.entries), 0, bits)
        if before == after:
            continue
        is_stored = alg.any(*(alg.all(store.path.condition, alg.eq(store.epoch, seen.epoch)) for store in stores))
        repeats = (alg.all(when, golden.coincide(other, place)) for when, other, width in counted if width == bits)
        yield Gap(alg.all(both, is_stored, alg.not_(alg.any(*repeats))), before, after)
        counted.append((is_stored, place, bits))


def _writes(alg: Simplified, memory: Memory, observation: Observation) -> Iterator[Write]:
    for entry in memory.log[: observation.entries]:
        if not isinstance(entry, Write) or not _shows(observation, entry.access.place.object):
            continue
        if alg.eq(entry.access.epoch, observation.epoch) != alg.false:
            yield entry


def _shows(observation: Observation, object: Object) -> bool:
    if isinstance(observation.kind, Block):
        return True
    return not (object.is_local if observation.kind == RETURN else object.is_private)


def is_defined(alg: Simplified, golden: Run) -> Term:
    """The inputs that count are those on which the golden run does nothing undefined, and sets off no check."""
    strays = (golden.memory.strays(access, None) for access in golden.memory.accesses)
    return alg.not_(alg.any(*golden.traps, *golden.alarms, *strays))


@dataclass(frozen=True)
class Endings:
    """The conditions under which a faulty run has no distance. Overruns are the caller's business."""

    hazards: dict[Hazard, Term]
    #: In hardened code: it stops at a check, or may crash, having given no output that it should not.
    stops: Term


def endings(world: World, golden: Run, faulty: Run) -> Endings:
    alg, memory, valid = world.alg, faulty.memory, golden.memory.accesses
    known = set(valid)
    strays = {access: memory.strays(access, valid) for access in memory.accesses if access not in known}
    wild, traps, stops = alg.any(*strays.values()), alg.any(*faulty.traps), alg.any(*faulty.alarms)
    if world.is_hardened:
        wild, traps, stops = _survives(alg, faulty, strays), alg.false, alg.any(stops, wild, traps)
    hazards = {
        Hazard.OUT_OF_BOUNDS: alg.any(wild, *faulty.wrong_addresses),
        Hazard.CRASH: traps,
        Hazard.CALLS: alg.any(*faulty.wrong_calls),
    }
    return Endings(hazards, stops)


def _survives(alg: Simplified, faulty: Run, strays: dict[Access, Term]) -> Term:
    """Whether the run is observed after a stray store. A stray load just gives any value."""
    survivals = []
    for at, entry in enumerate(faulty.memory.log):
        if isinstance(entry, Write) and entry.access in strays:
            later = (seen.path.condition for seen in faulty.observations if seen.entries > at)
            survivals.append(alg.all(strays[entry.access], alg.any(*later)))
    return alg.any(*survivals)


def error(alg: Simplified, distance: Distance, faulty: Run) -> Term:
    """The measure of the distance between the outputs."""
    parts = [faulty.memory.damage.error] if faulty.memory.damage else []
    for gap in faulty.gaps:
        part = distance.part(alg, gap.golden, gap.faulty)
        parts.append(alg.ite(gap.condition, part, alg.like(part, 0)))
    return distance.total(alg, parts)
