"""Validates LLVM's passes, one at a time, on each function that they change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from burnish.errors import InputError, Position
from burnish.findings import Severity
from burnish.inputs import CXX_SUFFIXES, Form, Unit, read_text
from burnish.ir.fingerprint import definition_text, fingerprint, involves_static, loop_properties, symbols_in
from burnish.ir.module import Module
from burnish.ir.parser import parse_module
from burnish.toolchain.pass_dumps import UNANNOUNCED, Dump, clang_dumps, lit_flags, opt_dumps
from burnish.verify.frontend.batch import verification_of, verify_pair
from burnish.verify.frontend.interface import Interface, lost_exports
from burnish.verify.frontend.pairs import Pair
from burnish.verify.frontend.reports import verification
from burnish.verify.verdict import Assumptions, Judgement, Verdict, Verification
from burnish.workers import Resources, map_items

LEVELS = ("O1", "O2", "O3", "Os", "Oz")
#: Each step holds two whole modules, so only this many are in memory at once.
_BATCH = 64
#: As the front end leaves it for the passes.
_UNOPTIMISED = Form(lifetimes=True, library_inlines=True, flags=("-g0",), takes_cxx=True)
_PRECEDENCE = (Verdict.REFUTED, Verdict.UNKNOWN, Verdict.BOUNDED, Verdict.PROVED)


@dataclass(frozen=True, kw_only=True)
class PipelineVerification(Verification):
    """The verdict on all the passes that changed one function: the worst of theirs."""

    #: The first pass that has that verdict, unless all are proved.
    culprit: str | None = None
    #: How many passes have each verdict.
    passes: dict[str, int] = field(default_factory=dict)


class _Step(NamedTuple):
    #: The pass.
    name: str
    pair: Pair
    #: Whether it ran on the whole module, and so may know all the uses of something static that the function involves.
    knows_more: bool


class _Loss(NamedTuple):
    """A change by a pass to what other files see, for which there is no pair of functions."""

    name: str
    symbol: str
    reason: str


def verify_pipeline(
    unit: Unit, level: str, assumptions: Assumptions, resources: Resources, names: Sequence[str] = ()
) -> Iterator[Verification]:
    if level not in LEVELS:
        raise InputError(f"the pipeline must be one of {', '.join(LEVELS)}, not {level}")
    if unit.path.suffix not in (".c", *CXX_SUFFIXES):
        raise InputError(f"--pipeline is for C and C++; give --passes 'default<{level}>'", Position(str(unit.path)))
    # This reports any error in the file.
    read_text(unit, _UNOPTIMISED)
    dumps = clang_dumps([*unit.clang_command(), f"-{level}"], unit.path, unit.directory)
    return _verified(unit, _steps(unit, dumps), assumptions, resources, names)


def verify_passes(
    unit: Unit,
    passes: str | None,
    opt: str | None,
    assumptions: Assumptions,
    resources: Resources,
    names: Sequence[str] = (),
) -> Iterator[Verification]:
    """With no `passes`, the unit is a lit test. Whatever its language, each step is judged as IR."""
    text = read_text(unit, _UNOPTIMISED)
    runs = lit_flags(unit.data.decode(errors="replace")) if passes is None else [[f"-passes={passes}"]]
    if not runs:
        raise InputError("no RUN line gives this file to opt", Position(str(unit.path)))
    steps = (_steps(unit, opt_dumps(text, flags, unit.path, opt), Path("optimised.ll")) for flags in runs)
    return _verified(unit, chain.from_iterable(steps), assumptions, resources, names)


def _verified(
    unit: Unit, changes: Iterator[_Step | _Loss], assumptions: Assumptions, resources: Resources, names: Sequence[str]
) -> Iterator[Verification]:
    results: dict[str, list[tuple[str, Verification]]] = defaultdict(list)
    work = partial(verify_pair, assumptions=assumptions, timeout=resources.timeout)
    while batch := list(islice(changes, _BATCH)):
        steps = [each for each in batch if isinstance(each, _Step) and (not names or each.pair.source_name in names)]
        for step, outcome in zip(steps, map_items(work, [step.pair for step in steps], resources), strict=True):
            results[step.pair.source_name].append((step.name, _in_context(step, verification_of(step.pair, outcome))))
        for loss in (each for each in batch if isinstance(each, _Loss) and (not names or each.symbol in names)):
            result = verification(Position(str(unit.path)), loss.symbol, Judgement(Verdict.UNKNOWN, loss.reason))
            results[loss.symbol].append((loss.name, result))
    if not results:
        raise InputError("nothing to compare: no pass changes a function", Position(str(unit.path)))
    return map(_summary, results.values())


def _steps(unit: Unit, dumps: Iterable[Dump], target_path: Path | None = None) -> Iterator[_Step | _Loss]:
    """Each pass with each function that it changed. A pair is judged as C only if all its paths are C's."""
    previous = None
    for dump in dumps:
        module = parse_module(dump.text)
        if previous:
            text, before = previous
            defined = [function.name for function in module.definitions()]
            own = dump.scope.rpartition(" ")[2]
            yield from (_Loss(dump.name, *each) for each in lost_exports(Interface(before), Interface(module)))
            redeclared = _redeclared(before, module)
            for name in (name for name in defined if name in before.functions):
                is_in_scope = name == own or own not in defined
                is_suspect = is_in_scope or before.functions[name].text != module.functions[name].text
                is_affected = bool(redeclared) and not redeclared.isdisjoint(symbols_in(definition_text(module, name)))
                if is_affected or (is_suspect and _meaning(before, name) != _meaning(module, name)):
                    knows_more = dump.scope == "[module]" and involves_static(before, name)
                    yield _Step(
                        dump.name if is_in_scope or is_affected else UNANNOUNCED,
                        Pair(unit.path, text, dump.text, name, name, target_path),
                        knows_more,
                    )
        previous = dump.text, module


def _meaning(module: Module, name: str) -> tuple[str, list[int]]:
    return fingerprint(module, name), [at for at, hint in loop_properties(module, name) if "mustprogress" in hint]


def _redeclared(before: Module, after: Module) -> set[str]:
    """The symbols whose users a pass has changed without touching them: declared functions, and constants."""
    declared = (name for name, each in before.functions.items() if not each.is_definition and name in after.functions)
    names = {name for name in declared if fingerprint(before, name) != fingerprint(after, name)}
    for name in before.variables.keys() & after.variables.keys():
        old, new = before.variables[name], after.variables[name]
        if old.text != new.text and old.known_contents and old.known_contents is not new.known_contents:
            names.add(name)
    return names


def _in_context(step: _Step, result: Verification) -> Verification:
    """The counterexample may be one that the rest of the file rules out."""
    if result.verdict is not Verdict.REFUTED or not step.knows_more:
        return result
    reason = f"{result.reason}, but the pass may know how the file uses its static functions and variables"
    return replace(
        result, verdict=Verdict.UNKNOWN, reason=reason, severity=Severity.WARNING, priority=0.0, counterexample=None
    )


def _summary(steps: list[tuple[str, Verification]]) -> PipelineVerification:
    counts = Counter(result.verdict for _, result in steps)
    culprit, worst = min(steps, key=lambda step: _PRECEDENCE.index(step[1].verdict))
    reason = f"{counts[Verdict.PROVED]} of the {len(steps)} passes that change it are proved"
    if worst.verdict is not Verdict.PROVED:
        reason = f"{culprit}: {worst.reason}; {reason}"
    worst = replace(
        worst,
        reason=reason,
        message=f"{worst.verdict}: {reason}",
        seconds=round(sum(result.seconds for _, result in steps), 3),
        error=next((result.error for _, result in steps if result.error), None),
    )
    return PipelineVerification(
        **vars(worst),
        culprit=None if worst.verdict is Verdict.PROVED else culprit,
        passes={str(verdict): count for verdict, count in counts.items()},
    )
