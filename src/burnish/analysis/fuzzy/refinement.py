"""Online refinement: the static degrees of the values that a profile watches, refitted as its counts arrive."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar
from urllib.parse import unquote

from burnish.analysis.callgraph import CallGraph
from burnish.analysis.fuzzy.anfis import Anfis
from burnish.analysis.fuzzy.constants import FuzzyConstants
from burnish.analysis.fuzzy.learned import Learned, checksum
from burnish.analysis.fuzzy.local_predicates import LocalPredicates
from burnish.errors import Position
from burnish.findings import Finding
from burnish.ir.cfg import CFG
from burnish.ir.debuginfo import function_position, position, source_variables
from burnish.ir.mem2reg import promote
from burnish.ir.model import Argument, Function, Instruction
from burnish.ir.module import Module
from burnish.ir.types import PTR, IntType
from burnish.ir.values import ConstInt, Symbol, Value
from burnish.profile.format import FunctionKey, Kind, Record
from burnish.profile.sites import Sites, is_profiled
from burnish.profile.watches import Watch, watches

#: A stretch with fewer runs than this is a weaker sample.
_FULL_SAMPLE = 16
_MOST_CANDIDATES = 6
_NO_GUESS = 0.5
_WORTH_TELLING = 0.2

Site = tuple[FunctionKey, str]


@dataclass(frozen=True, kw_only=True)
class Refinement(Finding):
    """One property of one watched value."""

    kind: ClassVar[str] = "refine"

    subject: str
    #: The likely value, or None for the property that the value is what it was at the run before.
    value: str | None
    static: float
    learned: float
    samples: int
    #: The mean distance from each sample of the static degree, and of the estimate made just before that sample.
    static_error: float
    refined_error: float


@dataclass
class _Estimate:
    anfis: Anfis
    samples: int = 0
    static_error: float = 0.0
    refined_error: float = 0.0

    def learn(self, hits: int, runs: int) -> None:
        sample = min(hits / runs, 1.0)
        self.samples += 1
        self.static_error += abs(sample - self.anfis.static)
        self.refined_error += abs(sample - self.anfis.degree)
        self.anfis.learn(sample, min(runs / _FULL_SAMPLE, 1.0))


@dataclass
class _Watched:
    function: str
    position: Position
    subject: str
    #: How the profile spells the site's values, or None if they are addresses or floats.
    kind: Kind | None
    bits: int
    #: The static degrees: of each value, as the profile spells it, and of staying.
    constants: Mapping[str, float] = field(default_factory=dict)
    stays: _Estimate = field(default_factory=lambda: _Estimate(Anfis(_NO_GUESS)))
    candidates: dict[str, _Estimate] = field(default_factory=dict)

    def learn(self, record: Record, site: str) -> None:
        counts = record.at(Kind.WATCH, site)
        if counts["pairs"]:
            self.stays.learn(max(counts["pairs"] - counts["changes"], 0), counts["pairs"])
        if counts["runs"] and self.kind:
            seen = {unquote(detail): count for detail, count in record.at(self.kind, site).items()}
            for value in {**seen, **self.candidates}:
                estimate = self.candidates.setdefault(value, _Estimate(Anfis(self.constants.get(value, 0.0))))
                estimate.learn(seen.get(value, 0), counts["runs"])
            if len(self.candidates) > _MOST_CANDIDATES:
                self.candidates = dict(self.ranked()[:_MOST_CANDIDATES])

    def ranked(self) -> list[tuple[str, _Estimate]]:
        return sorted(self.candidates.items(), key=lambda pair: -pair[1].anfis.degree)


class Refiner:
    """The modules are as clang's front end leaves them, and are edited."""

    def __init__(self, modules: Iterable[Module]) -> None:
        self._sites: dict[Site, _Watched] = {}
        #: A function is known by its name and shape, since its file may have been named in another way.
        self._known: dict[tuple[str, str], dict[str, _Watched]] = {}
        for module in modules:
            self._add(module)

    def knows(self, key: FunctionKey) -> bool:
        return (key.name, key.fingerprint) in self._known

    def learn(self, stretch: Mapping[FunctionKey, Record]) -> None:
        """`stretch` is what the program has added to its profile since the last call."""
        for key, record in stretch.items():
            for site, watched in self._known.get((key.name, key.fingerprint), {}).items():
                if record.at(Kind.WATCH, site)["runs"]:
                    self._sites.setdefault((key, site), watched).learn(record, site)

    def learned(self, totals: Mapping[FunctionKey, Record]) -> dict[Site, list[float]]:
        """For `store_learned`. `totals` is the whole profile."""
        found = {}
        for (key, site), watched in self._sites.items():
            share, identity = 0.0, 0
            for value, estimate in watched.ranked()[:1]:
                share, identity = estimate.anfis.degree, int(value) if watched.kind is Kind.VALUE else checksum(value)
            runs = totals.get(key, Record()).at(Kind.WATCH, site)["runs"]
            found[key, site] = Learned(runs, watched.stays.anfis.degree, share, identity).numbers()
        return found

    def findings(self) -> Iterator[Refinement]:
        for watched in sorted(self._sites.values(), key=lambda each: each.position):
            for value, estimate in watched.ranked()[:1]:
                if estimate.anfis.degree >= _WORTH_TELLING:
                    signed = ConstInt(IntType(watched.bits), int(value)) if watched.kind is Kind.VALUE else value
                    yield _finding(watched, str(signed), estimate)
            if watched.stays.samples:
                yield _finding(watched, None, watched.stays)

    def _add(self, module: Module) -> None:
        found = [pair for function in module.definitions() if is_profiled(function) for pair in self._promote(function)]
        constants = FuzzyConstants(CallGraph([module]))
        for watch, watched in found:
            value = _promoted_value(watch)
            likely = constants.likely(value).items()
            watched.constants = {c.name: degree for c, degree in likely if isinstance(c, Symbol)}
            watched.constants |= {
                str(c.value % 2**watched.bits): degree for c, degree in likely if isinstance(c, ConstInt)
            }
            frequencies = constants.calls.frequencies(watch.user.block.function)
            loop = frequencies.cfg.loop_of.get(watch.user.block)
            if loop and not (watch.invariant_in or watch.on_edge):
                watched.stays = _Estimate(Anfis(LocalPredicates(frequencies, loop).stays([value], watch.user)))
            elif likely:
                watched.stays = _Estimate(Anfis(min(math.fsum(degree**2 for _, degree in likely), 1.0)))

    def _promote(self, function: Function) -> list[tuple[Watch, _Watched]]:
        """Sites are numbered while variables are in memory, and the analyses need them in SSA."""
        sites, cfg, variables = Sites(function), CFG(function), source_variables(function)
        found = []
        for watch in watches(sites, cfg):
            value = watch.value
            is_read = isinstance(value, Instruction) and value.opcode == "load"
            variable = variables.get(value.operands[0]) if is_read and isinstance(value, Instruction) else None
            is_argument = isinstance(value, Argument)
            name = value.name if isinstance(value, Argument) else variable.name if variable else "this operand"
            kind = Kind.VALUE if isinstance(value.type, IntType) else Kind.CALLEE if watch.is_callee else None
            where = function_position(function) if is_argument else position(watch.user)
            bits = value.type.bits if isinstance(value.type, IntType) else function.module.layout.bits(PTR)
            found.append((watch, _Watched(function.name, where, name, kind, bits)))
        key = sites.function_key
        self._known[key.name, key.fingerprint] = {watch.site: watched for watch, watched in found}
        promote(cfg, sites.slots)
        return found


def _promoted_value(watch: Watch) -> Value:
    return watch.value if isinstance(watch.value, Argument) else watch.user.operands[int(watch.site.split(".")[1])]


def _finding(watched: _Watched, value: str | None, estimate: _Estimate) -> Refinement:
    static, learned, samples = estimate.anfis.static, estimate.anfis.degree, estimate.samples
    static_error, refined_error = estimate.static_error / samples, estimate.refined_error / samples
    claim = "keeps its value from one run to the next" if value is None else f"is {value}"
    return Refinement(
        position=watched.position,
        function=watched.function,
        message=f"{watched.subject} {claim}: degree {learned:.2f}, statically {static:.2f} "
        f"(mean error {refined_error:.2f}, statically {static_error:.2f}; samples: {samples})",
        priority=abs(learned - static) / 2,
        subject=watched.subject,
        value=value,
        static=static,
        learned=learned,
        samples=samples,
        static_error=static_error,
        refined_error=refined_error,
    )
