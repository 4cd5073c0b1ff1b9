"""The memory of one run, as a log of its writes. A read is a choice among the writes that may have come last."""

from collections.abc import Sequence
from dataclasses import dataclass

from burnish.analysis.faults.context import Location, SharedContext, SymbolicObject
from burnish.analysis.faults.paths import Path
from burnish.errors import Unsupported
from burnish.semantics.value_attributes import misaligned
from burnish.smt.solver import Term

#: External calls are counted in a word of this width.
EPOCH_BITS = 16


@dataclass(frozen=True)
class SymbolicAccess:
    path: Path
    #: How many external calls came before it.
    epoch: Term
    location: Location
    size: int
    #: What the address is a multiple of, unless the run has undefined behaviour.
    align: int

    def is_like(self, other: "SymbolicAccess") -> bool:
        """Two such accesses either coincide or have no byte in common."""
        return self.size == other.size and self.align % self.size == other.align % self.size == 0


@dataclass(frozen=True)
class Write:
    access: SymbolicAccess
    value: Term


@dataclass(frozen=True)
class Clobber:
    """An external call may have written all that it can name; or one object's life has begun or ended."""

    path: Path
    #: The epoch that begins.
    epoch: Term
    #: Whether external code has seen anything that it did not see in the golden run.
    disturbed: Term
    only: SymbolicObject | None = None

    def affects(self, object: SymbolicObject) -> bool:
        return object is self.only if self.only else not object.is_private


@dataclass(frozen=True)
class PriorError:
    """What a faulty run has done before a segment begins."""

    #: The measure of the error in its outputs so far.
    error: Term
    #: Unless that is 0, whatever overlaps these may differ from the golden run's memory.
    objects: Sequence[SymbolicObject]


class SymbolicMemory:
    def __init__(self, context: SharedContext, prior_error: PriorError | None = None) -> None:
        self._context, self._alg = context, context.alg
        self.prior_error = prior_error
        self.log: list[Write | Clobber] = []
        self.accesses: list[SymbolicAccess] = []

    def load(self, access: SymbolicAccess) -> Term:
        self._note(access)
        value = self.read(access, len(self.log))
        if access.location.object.table and self._context.is_hardened:
            anything = self._left_by_others(access, access.epoch, self._alg.true)
            return self._alg.ite(self._is_wrong(access, None), anything, value)
        return value

    def store(self, access: SymbolicAccess, value: Term) -> None:
        self._note(access)
        self.log.append(Write(access, value))

    def _note(self, access: SymbolicAccess) -> None:
        if self._context.layout.big_endian:
            raise Unsupported("big-endian memory")
        self.accesses.append(access)

    def read(self, access: SymbolicAccess, entries: int) -> Term:
        """What is there after the first `entries` of the log."""
        alg, object = self._alg, access.location.object
        if object.table:
            return object.table.read(access.location.offset, access.size, access.align)
        relevant = []
        for entry in reversed(self.log[:entries]):
            applies = self._applies(entry, access)
            if applies != alg.false:
                relevant.append((applies, entry))
            if applies == alg.true and (isinstance(entry, Clobber) or entry.access.is_like(access)):
                break
        value = self._left_by_others(access, alg.const(0, EPOCH_BITS), self._starts_corrupted(object))
        for applies, entry in reversed(relevant):
            value = self._context.choose(applies, self._after(entry, access, value), value)
        return value

    def _starts_corrupted(self, object: SymbolicObject) -> Term:
        if self.prior_error and any(map(object.may_overlap, self.prior_error.objects)):
            return self._alg.nonzero(self.prior_error.error)
        return self._alg.false

    def _applies(self, entry: Write | Clobber, access: SymbolicAccess) -> Term:
        alg, object = self._alg, access.location.object
        if isinstance(entry, Clobber):
            return self._came_before(entry.path, access) if entry.affects(object) else alg.false
        written = entry.access
        if not written.location.object.may_overlap(object):
            return alg.false
        meets = self.coincide(written.location, access.location) if written.is_like(access) else alg.true
        return meets if meets == alg.false else alg.all(self._came_before(written.path, access), meets)

    def _came_before(self, path: Path, access: SymbolicAccess) -> Term:
        return self._alg.true if access.path.follows(path) else path.condition

    def _after(self, entry: Write | Clobber, access: SymbolicAccess, old: Term) -> Term:
        alg = self._alg
        if isinstance(entry, Clobber):
            return self._left_by_others(access, entry.epoch, entry.disturbed)
        written = alg.resize(entry.value, 8 * entry.access.size)
        if entry.access.is_like(access):
            return written
        start = alg.sub(*self._comparable(access.location, entry.access.location))
        parts = []
        for at in range(access.size):
            index = alg.add(start, alg.like(start, at))
            shift = alg.mul(alg.resize(index, alg.bits(written)), alg.like(written, 8))
            is_inside = alg.ult(index, alg.like(index, entry.access.size))
            parts.append(alg.ite(is_inside, alg.extract(alg.lshr(written, shift), 0, 8), alg.extract(old, 8 * at, 8)))
        return alg.concat(*reversed(parts))

    def _left_by_others(self, access: SymbolicAccess, epoch: Term, disturbed: Term) -> Term:
        address = self._context.address(access.location)
        return self._alg.opaque("memory", 8 * access.size, epoch, self._alg.from_condition(disturbed), address)

    def _comparable(self, a: Location, b: Location) -> tuple[Term, Term]:
        """The offsets if they share their base, and otherwise the addresses."""
        return (a.offset, b.offset) if a.object is b.object else (self._context.address(a), self._context.address(b))

    def coincide(self, a: Location, b: Location) -> Term:
        return self._alg.eq(*self._comparable(a, b)) if a.object.may_overlap(b.object) else self._alg.false

    def is_invalid(self, access: SymbolicAccess, valid: Sequence[SymbolicAccess] | None) -> Term:
        """Whether an access is misaligned, or may leave its object.

        An object of unknown size holds at least what the `valid` accesses touch. None says that it is large enough.
        """
        return self._alg.all(access.path.condition, self._is_wrong(access, valid))

    def _is_wrong(self, access: SymbolicAccess, valid: Sequence[SymbolicAccess] | None) -> Term:
        alg, object, offset = self._alg, access.location.object, access.location.offset
        room = object.dereferenceable if object.size is None else object.size
        is_inside = alg.ult(offset, alg.like(offset, max(room - access.size + 1, 0)))
        if object.size is None:
            is_inside = alg.true if valid is None else alg.any(is_inside, self._is_spanned(access, valid))
        return alg.any(alg.not_(is_inside), misaligned(alg, self._context.address(access.location), access.align))

    def _is_spanned(self, access: SymbolicAccess, valid: Sequence[SymbolicAccess]) -> Term:
        """An external call may free an object, so only accesses of the same epoch count."""
        alg, location = self._alg, access.location
        below, above, elsewhere = [], [], []
        for other in valid:
            if not other.location.object.may_overlap(location.object):
                continue
            counts = alg.all(self._came_before(other.path, access), alg.eq(other.epoch, access.epoch))
            if other.location.object is location.object:
                last = alg.add(other.location.offset, alg.like(location.offset, other.size - access.size))
                below.append(alg.all(counts, alg.not_(alg.slt(location.offset, other.location.offset))))
                above.append(alg.all(counts, alg.not_(alg.slt(last, location.offset))))
            elif other.size >= access.size:
                elsewhere.append(alg.all(counts, self.coincide(other.location, location)))
        return alg.any(alg.all(alg.any(*below), alg.any(*above)), *elsewhere)
