"""Faults in chosen IR values. The program is built once; each trial only tells its runtime what to flip."""

import struct
import subprocess
import tempfile
from array import array
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Self

from burnish import inputs
from burnish.errors import InputError
from burnish.inject.experiment import CodeScope, Command
from burnish.inject.golden_run import Verdict
from burnish.inject.instrument import ValueSite, instrument
from burnish.inject.native.harness import Harness, Judgement
from burnish.inject.native.process import ConfinedProcess
from burnish.ir.module import Module
from burnish.toolchain.clang import clang_command

PLAN, CHOSEN, EXECUTIONS, FLIPS = "__burnish_plan", "__burnish_chosen", "__burnish_executions", "__burnish_flips"


@dataclass(frozen=True)
class SiteResult:
    verdict: Verdict
    detail: str
    corrected: bool
    stdout: bytes
    #: How many values were flipped; None if the program did not exit.
    flips: int | None


class SiteInjector:
    """A program whose IR values can be flipped. Use it in a `with` statement, from one thread.

    Given `Sources`, it sees the IR that the analyses see, so value names agree with theirs. A `Module` is edited.
    Trials are confined and judged exactly as those on a native program are.
    """

    def __init__(
        self,
        source: inputs.Sources | Module,
        arguments: Sequence[str] = (),
        *,
        functions: Collection[str] = (),
        stdin: Path | None = None,
        environment: Sequence[str] = (),
        timeout: float | None = None,
    ) -> None:
        module = source if isinstance(source, Module) else inputs.load_linked(source, inputs.SSA)
        if missing := {"main", *functions} - {function.name for function in module.definitions()}:
            raise InputError(f"the program defines no function `{min(missing)}`")
        self.sites = instrument(module, functions)
        if not self.sites:
            raise InputError("there is no value to flip")
        self._numbers = {site: number for number, site in enumerate(self.sites)}
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="burnish-")))
            binary = _build(module, len(self.sites), folder)
            program = Command(binary, tuple(arguments), str(stdin) if stdin else None, tuple(environment))
            watch = {EXECUTIONS: 8 * len(self.sites), FLIPS: 8}
            try:
                self._harness = cleanup.enter_context(Harness(program, CodeScope(), watch, timeout))
            except InputError as error:
                in_temporary = error.position and error.position.file == program.path
                raise InputError(error.cause, None if in_temporary else error.position) from None
            self._cleanup = cleanup.pop_all()
        counts = struct.unpack(f"={len(self.sites)}Q", self._harness.golden_run.variables[EXECUTIONS])
        #: How often each site runs when nothing is flipped, and what the program then prints.
        self.executions: dict[ValueSite, int] = dict(zip(self.sites, counts, strict=True))
        self.golden_stdout = self._harness.golden_run.stdout
        self.counts_corrections = self._harness.golden.counts_corrections

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def site(self, function: str, value: str) -> ValueSite:
        name = f"%{value.removeprefix('%')}"
        for site in self.sites:
            if (site.function, site.value) == (function, name):
                return site
        raise InputError(f"`{function}` computes no integer, float, pointer or vector named {name}")

    def flip(self, site: ValueSite, occurrence: int, bit: int) -> SiteResult:
        """Flip one bit of the site's result, at its `occurrence`th execution, counting from 1."""
        if not 1 <= occurrence <= self.executions[site]:
            runs = f"{site.value} in `{site.function}` is computed {self.executions[site]} times"
            raise InputError(f"{runs}, so it has no occurrence {occurrence}")
        if not 0 <= bit < site.bits:
            raise InputError(f"{site.value} in `{site.function}` has {site.bits} bits, so no bit {bit}")
        return self._run({site: 1}, struct.pack("=3Q", occurrence, bit, 0))

    def flip_randomly(self, sites: Collection[ValueSite], probability: float, seed: int) -> SiteResult:
        """Give every execution of each of the sites this chance of a flip in one bit, chosen uniformly."""
        if not 0 <= probability <= 1:
            raise InputError(f"a probability lies between 0 and 1, unlike {probability:g}")
        return self.flip_at_rates(dict.fromkeys(sites, probability), seed)

    def flip_at_rates(self, chances: Mapping[ValueSite, float], seed: int) -> SiteResult:
        """The same, with a probability for each site."""
        return self._run(chances, struct.pack("=3Q", 0, 0, seed % 2**64))

    def _run(self, chances: Mapping[ValueSite, float], plan: bytes) -> SiteResult:
        chosen = array("Q", [0]) * len(self.sites)
        for site, chance in chances.items():
            chosen[self._numbers[site]] = int(chance * 2**63)

        def spawn() -> ConfinedProcess:
            process = self._harness.origin.fork()
            process.tracee.poke(self._harness.address_of(PLAN), plan)
            process.tracee.poke(self._harness.address_of(CHOSEN), bytes(chosen))
            return process

        return _site_result(self._harness.judge(spawn))


def _site_result(result: Judgement) -> SiteResult:
    counter = result.run.variables.get(FLIPS)
    flips = int.from_bytes(counter, "little") if counter else None
    return SiteResult(result.verdict, result.detail, result.corrected, result.run.stdout, flips)


def _build(module: Module, sites: int, folder: Path) -> str:
    """Without optimisation, so that the program does what its IR says and nothing cleverer."""
    program = folder / "program"
    runtime = files("burnish") / "runtime" / "inject.c"
    flags = ["-w", "-O0", f"-DBURNISH_SITES={sites}", "-o", str(program), str(runtime), "-x", "ir", "-", "-lm"]
    built = subprocess.run([*clang_command(), *flags], input=str(module).encode(), capture_output=True, check=False)
    if built.returncode:
        raise InputError(f"cannot build the program: {built.stderr.decode(errors='replace').strip()}")
    return str(program)
