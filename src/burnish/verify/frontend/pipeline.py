"""Validates LLVM's own passes, one at a time, on each function of a C file."""

import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from burnish.errors import InputError, Position
from burnish.findings import Severity
from burnish.inputs import MEMORY, Unit, read_text
from burnish.ir.fingerprint import fingerprint, involves_static
from burnish.ir.parser import parse_module
from burnish.verify.frontend.batch import verification_of, verify_pair
from burnish.verify.frontend.pairs import Pair
from burnish.verify.verdict import Assumptions, Verdict, Verification
from burnish.workers import Resources, map_items

LEVELS = ("O1", "O2", "O3", "Os", "Oz")
#: Each step holds two whole modules, so only this many are in memory at once.
_BATCH = 64
_BANNER = re.compile(r"\*\*\* IR Dump (?:At Start|After (.+?) on (.+?)) \*\*\*")
#: LLVM prints nothing after such a pass, so its change shows only in the next dump, or in the output.
_UNANNOUNCED = "a pass that removes a loop"
_PRECEDENCE = (Verdict.REFUTED, Verdict.UNKNOWN, Verdict.BOUNDED, Verdict.PROVED)


@dataclass(frozen=True, kw_only=True)
class PipelineVerification(Verification):
    """The verdict on all the passes that changed one function: the worst of theirs."""

    #: The first pass that has that verdict, unless all are proved.
    culprit: str | None = None
    #: How many passes have each verdict.
    passes: dict[str, int] = field(default_factory=dict)


class _Dump(NamedTuple):
    #: The pass after which it was taken, and what that ran on.
    name: str
    scope: str
    text: str


class _Step(NamedTuple):
    #: The pass.
    name: str
    pair: Pair
    #: Whether it ran on the whole module, and so may know all the uses of something static that the function involves.
    knows_more: bool


def verify_pipeline(
    unit: Unit, level: str, assumptions: Assumptions, resources: Resources, names: Sequence[str] = ()
) -> Iterator[Verification]:
    if level not in LEVELS:
        raise InputError(f"the pipeline must be one of {', '.join(LEVELS)}, not {level}")
    if unit.path.suffix != ".c":
        raise InputError("a pipeline is validated on a C file", Position(str(unit.path)))
    # This reports any error in the file.
    read_text(unit, MEMORY)
    results: dict[str, list[tuple[str, Verification]]] = defaultdict(list)
    steps = (step for step in _steps(unit, _dumps(unit, level)) if not names or step.pair.source_name in names)
    work = partial(verify_pair, assumptions=assumptions, timeout=resources.timeout)
    while batch := list(islice(steps, _BATCH)):
        for step, outcome in zip(batch, map_items(work, [step.pair for step in batch], resources), strict=True):
            results[step.pair.source_name].append((step.name, _in_context(step, verification_of(step.pair, outcome))))
    if not results:
        raise InputError("nothing to compare: no pass changes a function", Position(str(unit.path)))
    return map(_summary, results.values())


def _dumps(unit: Unit, level: str) -> Iterator[_Dump]:
    """The whole module at the start, after each pass that changed it, and at the end."""
    with TemporaryDirectory() as folder:
        output = Path(folder) / "optimised.ll"
        yield from _printed(unit, level, output)
        yield _Dump(_UNANNOUNCED, "", output.read_text(encoding="utf-8", errors="replace"))


def _printed(unit: Unit, level: str, output: Path) -> Iterator[_Dump]:
    command = [*unit.clang_command(), f"-{level}", "-w", "-g0", "-fno-discard-value-names"]
    command += ["-mllvm", "-print-changed=quiet", "-mllvm", "-print-module-scope", "-S", "-emit-llvm"]
    with subprocess.Popen(
        [*command, "-o", output, unit.path.absolute()],
        cwd=unit.directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as clang:
        banner, lines = None, list[str]()
        for line in clang.stderr or ():
            if line.startswith("*** "):
                if banner:
                    yield _Dump(banner[1] or "", banner[2] or "", "".join(lines))
                banner, lines = _BANNER.match(line), []
            else:
                lines.append(line)
        if banner:
            yield _Dump(banner[1] or "", banner[2] or "", "".join(lines))
    if clang.returncode:
        raise InputError(
            f"clang failed while it ran its passes, with status {clang.returncode}", Position(str(unit.path))
        )


def _steps(unit: Unit, dumps: Iterable[_Dump]) -> Iterator[_Step]:
    """Each pass with each function that it changed."""
    previous = None
    for dump in dumps:
        module = parse_module(dump.text)
        if previous:
            text, before = previous
            defined = [function.name for function in module.definitions()]
            own = dump.scope.rpartition(" ")[2]
            for name in (name for name in defined if name in before.functions):
                is_in_scope = name == own or own not in defined
                is_suspect = is_in_scope or before.functions[name].text != module.functions[name].text
                if is_suspect and fingerprint(before, name) != fingerprint(module, name):
                    knows_more = dump.scope == "[module]" and involves_static(before, name)
                    yield _Step(
                        dump.name if is_in_scope else _UNANNOUNCED,
                        Pair(unit.path, text, dump.text, name, name),
                        knows_more,
                    )
        previous = dump.text, module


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
