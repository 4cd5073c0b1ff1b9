"""Verifies many pairs of C functions in one pair of files, and checks the proofs by native runs under sanitisers."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from burnish import api
from burnish.toolchain.clang import clang_command
from burnish.verify.frontend.c.understood import WARNINGS
from burnish.verify.verdict import Verdict
from burnish.workers import Resources
from tests.verify.fuzz.c_pairs import PRELUDE, CPair
from tests.verify.fuzz.judging import FALSE_ALARM, FALSE_PROOF, INTERNAL_ERROR, Outcome, without_testing

#: The bundled clang has no runtime for AddressSanitizer.
SANITISING_COMPILER = shutil.which("clang-14") or shutil.which("clang")
_SANITISERS = ("-fsanitize=address,undefined", "-fsanitize-recover=address", "-fsanitize-trap=undefined")
#: Of the verdicts on a pair's function, helper and data, the first of these counts.
_PRECEDENCE = (Verdict.REFUTED, Verdict.UNKNOWN, Verdict.BOUNDED, Verdict.PROVED)


def _file(texts: list[str]) -> str:
    """Each pair has one line, so that a diagnostic names it."""
    return PRELUDE + "".join(text.replace("\n", " ").replace("#", f"_{n}") + "\n" for n, text in enumerate(texts))


def _diagnostics(texts: list[str]) -> set[tuple[str, str]]:
    """The errors, and the warnings that `verify` minds, each with its line."""
    warnings = ["-Wno-everything", *(f"-W{each}" for each in WARNINGS)]
    command = [*clang_command(), "-fsyntax-only", "-ferror-limit=0", *warnings, "-x", "c", "-"]
    done = subprocess.run(command, input=_file(texts), capture_output=True, text=True)
    return set(re.findall(r"^<stdin>:(\d+):\d+: ((?:error|warning): .*)", done.stderr, re.M))


def _compilable(pairs: list[CPair]) -> list[CPair]:
    """A mutant that is not C gives way to its source. So does one whose new warning would make all pairs `unknown`."""
    new = _diagnostics([each.target for each in pairs]) - _diagnostics([each.source for each in pairs])
    broken = {int(line) - 1 - PRELUDE.count("\n") for line, _ in new}
    return [
        replace(pair, target=pair.source, steps=("nothing",), is_right=True, is_wrong=False)
        if number in broken
        else pair
        for number, pair in enumerate(pairs)
    ]


def native_differences(pairs: dict[int, CPair], folder: Path) -> dict[int, str]:
    if not pairs:
        return {}
    code, rows = [PRELUDE], []
    for number, pair in pairs.items():
        sides = {f"_old{number}": pair.source, f"_new{number}": pair.target}
        code += [text.replace("#", suffix) for suffix, text in sides.items()]
        rows.append("{" + ", ".join("{f#, &counter#, &name#, table#}".replace("#", suffix) for suffix in sides) + "}")
    code.append(f"static const struct side pairs[][2] = {{{', '.join(rows)}}};\n")
    (folder / "pairs.h").write_text("\n".join(code))
    driver, program = Path(__file__).with_name("driver.c"), folder / "driver"
    build = [SANITISING_COMPILER, "-w", *_SANITISERS, f'-DPAIRS="{folder}/pairs.h"', driver, "-o", program, "-lm"]
    subprocess.run(build, check=True)
    output = subprocess.run([program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, check=True).stdout
    found = (line.partition(" ") for line in output.splitlines())
    return {list(pairs)[int(index)]: evidence for index, _, evidence in found}


def _verifications(pairs: list[CPair], folder: Path, seconds: float) -> list[list]:
    old, new = folder / "old.c", folder / "new.c"
    old.write_text(_file([each.source for each in pairs]))
    new.write_text(_file([each.target for each in pairs]))
    records = [[] for _ in pairs]
    with without_testing():
        for record in api.verify(api.Sources([old, new]), resources=Resources(jobs=1, timeout=seconds)):
            if isinstance(record, Exception):
                raise record
            records[int(record.function.rpartition("_")[2])].append(record)
    return records


def judged_c(pairs: list[CPair], seconds: float) -> list[Outcome]:
    pairs = _compilable(pairs)
    with tempfile.TemporaryDirectory() as folder:
        records = _verifications(pairs, Path(folder), seconds)
        worst = [min(each, key=lambda record: _PRECEDENCE.index(record.verdict)) for each in records]
        proved = [number for number, record in enumerate(worst) if record.verdict is Verdict.PROVED]
        doubtful = {n: pairs[n] for n in proved if not pairs[n].is_right and not pairs[n].is_wrong}
        differences = native_differences(doubtful, Path(folder))
    differences |= {number: "it is wrong by construction" for number in proved if pairs[number].is_wrong}
    outcomes = []
    for number, (pair, record) in enumerate(zip(pairs, worst, strict=True)):
        failure, evidence = "", str(record)
        if number in differences:
            failure, evidence = FALSE_PROOF, differences[number]
        elif record.verdict is Verdict.REFUTED and pair.is_right:
            failure = FALSE_ALARM
        elif errors := [each for each in records[number] if each.error]:
            failure, evidence = INTERNAL_ERROR, str(errors[0])
        sides = {".old.c": pair.source, ".new.c": pair.target}
        files = {ending: PRELUDE + text.replace("#", "") + "\n" for ending, text in sides.items()}
        outcome = Outcome(pair.family, str(record.verdict))
        outcomes.append(
            replace(outcome, failure=failure, kind=f"C, {pair.steps[-1]}", evidence=evidence, files=files)
            if failure
            else outcome
        )
    return outcomes
