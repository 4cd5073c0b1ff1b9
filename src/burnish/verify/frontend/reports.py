"""Which symbols get a line, which proofs each line waits for, and where in the source it points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from burnish.errors import InputError, Position
from burnish.findings import Severity
from burnish.ir.debuginfo import function_position, global_variable, position
from burnish.ir.graph import reachable
from burnish.ir.model import Function
from burnish.verify.edits import aligned
from burnish.verify.frontend.advice import advised
from burnish.verify.frontend.judging import needs, settle, unproved_users
from burnish.verify.frontend.pairs import Obligations, Pair
from burnish.verify.frontend.renaming import NEW
from burnish.verify.frontend.sides import Side
from burnish.verify.verdict import Judgement, Verdict, Verification

_SEVERITIES = {Verdict.PROVED: Severity.NOTE, Verdict.REFUTED: Severity.ERROR}
#: With less than this share of a symbol's time left, no further proof of a caller is begun.
_LEAST_SHARE = 0.05


class Report:
    """The verdicts on one file or two. Each is given as soon as the proofs that it rests on have ended."""

    def __init__(self, obligations: Obligations, names: Sequence[str], sides: Sequence[Side]) -> None:
        """A line points into the first of `sides` that defines its symbol."""
        self._obligations, self.waiting, self._sides = obligations, list(dict.fromkeys(names)), sides
        self.notes = obligations.notes
        self._results: dict[str, Verification] = {}
        self._bodies: dict[str, Judgement] = {}
        self._preconditions: dict[str, list[str]] = {}

    def _is_known(self, name: str) -> bool:
        return name in self._obligations.partners or name in self._obligations.symbols

    def _missing(self, name: str) -> list[str]:
        return [each for each in needs(self._obligations, name, self._bodies) if each not in self._bodies]

    def jobs(self, timeout: float | None) -> list[tuple[Pair, float]]:
        """The pairs to judge next, each with its share of the time limit."""
        missing = {each for name in self.waiting if self._is_known(name) for each in self._missing(name)}
        return [(self._obligations.pair(name), 1.0) for name in self._obligations.partners if name in missing]

    def add(self, pair: Pair, result: Verification) -> None:
        self._preconditions[result.function] = [
            f"`{each}` in {name}" for name, conditions in pair.preconditions.items() for each in conditions
        ]
        self._results[result.function] = result
        self._bodies[result.function] = Judgement(result.verdict, result.reason, result.counterexample, result.bound)

    def settled(self) -> Iterator[Verification]:
        """In the order of the file, so that the output does not depend on the number of workers."""
        while self.waiting and not (self._is_known(self.waiting[0]) and self._missing(self.waiting[0])):
            name = self.waiting.pop(0)
            result = self._verdict(name)
            if result.verdict in (Verdict.PROVED, Verdict.BOUNDED) and (assumed := self._assumed(name)):
                result = with_reason(result, f"{result.reason}, assuming {' and '.join(assumed)}")
                result = replace(result, is_conditional=True)
            if self._obligations.changes and result.verdict in (Verdict.UNKNOWN, Verdict.BOUNDED) and not result.error:
                result = with_reason(result, advised(result.reason, self._first_edit(name) or result.position))
            proved = needs(self._obligations, name, self._bodies)
            yield replace(result, constants=self._obligations.constants_in(proved))

    def _verdict(self, name: str) -> Verification:
        place, own = self._position(name), self._results.get(name)
        if not self._is_known(name):
            return verification(place, name, Judgement(Verdict.UNKNOWN, "it is not defined in both files"))
        judgement = settle(self._obligations, name, self._bodies)
        passed_on = self._obligations.callers.keys() | self._obligations.bound_callers.keys()
        is_open = judgement.verdict not in (Verdict.PROVED, Verdict.REFUTED) and name in passed_on
        for user in unproved_users(self._obligations, name, self._bodies) if is_open else ():
            if (found := self._results.get(user)) and name in found.involved:
                reason = found.reason if "through" in found.reason else f"{found.reason}, in a call through {user}"
                return replace(with_reason(found, reason), position=place, function=name)
        if own is None:
            return verification(place, name, judgement)
        if judgement is self._bodies[name]:
            return replace(own, position=place)
        return replace(verification(place, name, judgement, own.seconds), error=own.error)

    def _assumed(self, name: str) -> list[str]:
        """The preconditions of all the proofs that a verdict rests on."""
        used = (each for each in needs(self._obligations, name, self._bodies) if each in self._bodies)
        proved = [each for each in used if each == name or self._bodies[each].verdict is Verdict.PROVED]
        return list(dict.fromkeys(condition for each in proved for condition in self._preconditions[each]))

    def _position(self, name: str) -> Position:
        for side in self._sides if self._obligations.old.files else ():
            symbol = side.interface.defined.get(name) or side.interface.defined.get(name + NEW)
            if isinstance(symbol, Function):
                return function_position(symbol)._replace(column=0)
            if symbol and (variable := global_variable(symbol)):
                return variable.position
        return Position(str(self._obligations.paths[self._sides[0] is not self._obligations.old]))

    def _first_edit(self, name: str) -> Position | None:
        """In the function itself, or else in one that it leads to."""
        obligations, changes = self._obligations, self._obligations.changes
        if name not in obligations.partners or changes is None:
            return None
        reached = reachable([name], obligations.old.interface.uses.__getitem__)
        edited = [each for each in (name, *changes.edited) if each in reached and each in changes.edited]
        for each in (each for each in edited if each in obligations.partners):
            old, new = (side.interface.module.functions[each] for side in (obligations.old, obligations.new))
            if first := next((item for item in aligned(old, new).edited if "dbg" in item.metadata), None):
                return position(first)._replace(column=0)
        return None


class FileReport(Report):
    """A line for each symbol, but not for unchanged data in IR: functions cut from a module carry all of it along."""

    def __init__(self, obligations: Obligations, names: Sequence[str]) -> None:
        source, target = obligations.paths
        is_terse = source.suffix != ".c" and bool(obligations.partners)
        symbols = [name for name, symbol in obligations.symbols.items() if not is_terse or not symbol.is_proved]
        reported = names if names and target else [*obligations.partners, *symbols]
        super().__init__(obligations, reported, [obligations.old])
        if target and not any(map(self._is_known, self.waiting)):
            cause = f"{target} and it define no such symbol" if names else "it defines no symbol"
            raise InputError(f"nothing to compare: {cause}", Position(str(source)))


class ChangeReport(Report):
    """A line for each symbol whose own code or value has changed, or for each of `names` that leads to a change.

    The proofs of its callers count towards its time.
    """

    def __init__(self, obligations: Obligations, names: Sequence[str]) -> None:
        assert obligations.changes is not None
        before, after = obligations.old.interface, obligations.new.interface
        symbols = (
            name
            for name, symbol in obligations.symbols.items()
            if not symbol.is_proved or (name in before.defined) != (name in after.defined)
        )
        self._changed = [*obligations.changes.own, *symbols]
        reached = (name for name in names if name in self._changed or obligations.changes.reach(name))
        reported = list(reached) if names else list(self._changed)
        self._changed += reported
        super().__init__(
            obligations if names else obligations.with_bound_callers(), reported, [obligations.new, obligations.old]
        )
        self._timeout: float | None = None

    def _is_known(self, name: str) -> bool:
        return True

    def _share_left(self, name: str) -> float:
        spent = (self._results.get(each) for each in needs(self._obligations, name, self._bodies))
        own = (each.seconds for each in spent if each and (each.function == name or each.function not in self._changed))
        return 1 - sum(own) / self._timeout if self._timeout else 1

    def _missing(self, name: str) -> list[str]:
        """One at a time, since the first caller that fails settles it."""
        missing = super()._missing(name)
        if name in missing or name in self._obligations.symbols:
            return missing
        has_failed = any(each in self._bodies for each in unproved_users(self._obligations, name, self._bodies))
        changed = [each for each in missing if each in self._changed]
        return [] if has_failed else changed or (missing[:1] if self._share_left(name) > _LEAST_SHARE else [])

    def jobs(self, timeout: float | None) -> list[tuple[Pair, float]]:
        self._timeout, shares = timeout, dict[str, float]()
        for name in self.waiting:
            for each in self._missing(name):
                share = 1 if each in self._changed else max(self._share_left(name), _LEAST_SHARE)
                shares[each] = max(shares.get(each, 0), share)
        return [(self._obligations.pair(name), share) for name, share in shares.items()]


def with_reason(result: Verification, reason: str) -> Verification:
    return replace(result, reason=reason, message=f"{result.verdict}: {reason}")


def unknown_file(path: Path, reason: str, line: int = 1) -> Verification:
    return verification(Position(str(path), line), "<file>", Judgement(Verdict.UNKNOWN, reason))


def verification(place: Position, name: str, judgement: Judgement, seconds: float = 0.0) -> Verification:
    return Verification(
        position=place,
        function=name,
        message=f"{judgement.verdict}: {judgement.reason}",
        severity=_SEVERITIES.get(judgement.verdict, Severity.WARNING),
        priority=1.0 if judgement.verdict is Verdict.REFUTED else 0.0,
        verdict=judgement.verdict,
        reason=judgement.reason,
        seconds=round(seconds, 3),
        bound=judgement.bound,
        is_conditional=judgement.is_conditional,
        counterexample=judgement.counterexample,
    )
