"""How a faulty run differs from the golden one, as seen from outside."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from burnish.analysis.faults.context import Location, SharedContext, SymbolicObject
from burnish.analysis.faults.hyperball import Distance
from burnish.analysis.faults.memory import SymbolicAccess, SymbolicMemory, Write
from burnish.analysis.faults.model import Hazard
from burnish.analysis.faults.runs import RETURN, OutputPair, OutputPoint, SymbolicRun
from burnish.analysis.faults.simplifier import Simplified
from burnish.ir.model import Block
from burnish.smt.solver import Term


def compare(alg: Simplified, golden: SymbolicRun, faulty: SymbolicRun, seen: OutputPoint) -> None:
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
        output_pairs = [OutputPair(both, a, b) for a, b in zip(expected.words, seen.words, strict=True) if a != b]
        output_pairs += _stored_pairs(alg, both, golden.memory, expected, faulty.memory, seen)
        faulty.output_pairs += output_pairs


def _stored_pairs(
    alg: Simplified,
    both: Term,
    golden: SymbolicMemory,
    expected: OutputPoint,
    faulty: SymbolicMemory,
    seen: OutputPoint,
) -> Iterator[OutputPair]:
    """Each word that either run has stored since its last external call counts once."""
    recent: dict[tuple[Location, int], list[SymbolicAccess]] = {}
    for write in dict.fromkeys([*_writes(alg, golden, expected), *_writes(alg, faulty, seen)]):
        recent.setdefault((write.access.location, alg.bits(write.value)), []).append(write.access)
    counted: list[tuple[Term, Location, int]] = []
    for (location, bits), stores in recent.items():
        access = min(stores, key=lambda store: store.align)
        before = alg.extract(golden.read(replace(access, path=expected.path), expected.entries), 0, bits)
        after = alg.extract(faulty.read(replace(access, path=seen.path), seen.entries), 0, bits)
        if before == after:
            continue
        is_stored = alg.any(*(alg.all(store.path.condition, alg.eq(store.epoch, seen.epoch)) for store in stores))
        repeats = (alg.all(when, golden.coincide(other, location)) for when, other, width in counted if width == bits)
        yield OutputPair(alg.all(both, is_stored, alg.not_(alg.any(*repeats))), before, after)
        counted.append((is_stored, location, bits))


def _writes(alg: Simplified, memory: SymbolicMemory, observation: OutputPoint) -> Iterator[Write]:
    for entry in memory.log[: observation.entries]:
        if not isinstance(entry, Write) or not _shows(observation, entry.access.location.object):
            continue
        if alg.eq(entry.access.epoch, observation.epoch) != alg.false:
            yield entry


def _shows(observation: OutputPoint, object: SymbolicObject) -> bool:
    if isinstance(observation.kind, Block):
        return True
    return not (object.is_local if observation.kind == RETURN else object.is_private)


def is_defined(alg: Simplified, golden: SymbolicRun) -> Term:
    """The inputs that count are those on which the golden run does nothing undefined, and sets off no check."""
    invalid = (golden.memory.is_invalid(access, None) for access in golden.memory.accesses)
    return alg.not_(alg.any(*golden.traps, *golden.alarms, *invalid))


@dataclass(frozen=True)
class Endings:
    """The conditions under which a faulty run has no distance. Overruns are the caller's business."""

    hazards: dict[Hazard, Term]
    #: In hardened code: it stops at a check, or may crash, having given no output that it should not.
    stops: Term


def endings(context: SharedContext, golden: SymbolicRun, faulty: SymbolicRun) -> Endings:
    alg, memory, valid = context.alg, faulty.memory, golden.memory.accesses
    known = set(valid)
    invalid = {access: memory.is_invalid(access, valid) for access in memory.accesses if access not in known}
    wild, traps, stops = alg.any(*invalid.values()), alg.any(*faulty.traps), alg.any(*faulty.alarms)
    if context.is_hardened:
        wild, traps, stops = _survives(alg, faulty, invalid), alg.false, alg.any(stops, wild, traps)
    hazards = {
        Hazard.OUT_OF_BOUNDS: alg.any(wild, *faulty.wrong_addresses),
        Hazard.CRASH: traps,
        Hazard.CALLS: alg.any(*faulty.wrong_calls),
    }
    return Endings(hazards, stops)


def _survives(alg: Simplified, faulty: SymbolicRun, invalid: dict[SymbolicAccess, Term]) -> Term:
    """Whether the run is observed after an invalid store. An invalid load just gives any value."""
    survivals = []
    for at, entry in enumerate(faulty.memory.log):
        if isinstance(entry, Write) and entry.access in invalid:
            later = (seen.path.condition for seen in faulty.observations if seen.entries > at)
            survivals.append(alg.all(invalid[entry.access], alg.any(*later)))
    return alg.any(*survivals)


def error(alg: Simplified, distance: Distance, faulty: SymbolicRun) -> Term:
    """The measure of the distance between the outputs."""
    parts = [faulty.memory.prior_error.error] if faulty.memory.prior_error else []
    for pair in faulty.output_pairs:
        part = distance.part(alg, pair.golden, pair.faulty)
        parts.append(alg.ite(pair.condition, part, alg.like(part, 0)))
    return distance.total(alg, parts)
