"""A project's files, loaded once in the form that most analyses share."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from burnish.analysis.block_frequency import Frequencies
from burnish.analysis.callgraph import CallGraph
from burnish.analysis.fuzzy.learned import Evidence
from burnish.errors import InputError, Position
from burnish.findings import Finding
from burnish.inputs import Unit, parse_file
from burnish.ir.cfg import CFG
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.passes.profile_load import read_summarised
from burnish.profile.format import Profile
from burnish.profile.observations import detach_all
from burnish.report.outline import outline
from burnish.report.partial_results import PartialResult, failure_reason
from burnish.workers import Crashed, Resources, map_items


class Project:
    """Workers inherit it with every function parsed, and whatever they change stays theirs."""

    def __init__(
        self, units: Sequence[Unit], profile: Path | None, resources: Resources, is_past: bool = False
    ) -> None:
        """`is_past` is for an earlier revision, of which any file may fail to compile."""
        self.profile = Path(profile) if profile else None
        self.counts = Profile.read(self.profile) if self.profile else None
        self.units: list[Unit] = []
        self.modules: list[Module] = []
        #: On files that are left out, and on functions that the profile does not fit.
        self.notes: list[Finding] = []
        self._load(units, Resources(jobs=resources.jobs), is_past)
        self.evidence: dict[Function, Evidence] = {}
        for module in self.modules if profile else ():
            self.evidence |= {function: Evidence(function.edit()) for function in module.definitions()}
            # The profile's records would pass for the source's variables.
            detach_all(module)
        graph = CallGraph(self.modules)
        self.outlines = outline(dict(self._frequencies(graph.functions)), graph)
        #: The busiest first.
        self.functions = list(self.outlines)

    def _frequencies(self, functions: Sequence[Function]) -> Iterator[tuple[Function, Frequencies]]:
        # The C library's headers lend bodies to some of its functions.
        for function in (each for each in functions if "available_externally" not in each.keywords):
            try:
                yield function, Frequencies(CFG(function))
            except Exception as error:
                note = PartialResult("reading", Position(function.module.file), self.notes)
                note.omit(f"{function.name} is left out", failure_reason(error), function)

    def _load(self, units: Sequence[Unit], resources: Resources, is_past: bool) -> None:
        """A build's database may list files that are yet to be generated, so one of those does not stop the others."""
        outcomes = list(map_items(partial(read_summarised, profile=self.profile), units, resources))
        all_failed = all(isinstance(outcome, Crashed) for outcome in outcomes)
        for unit, outcome in zip(units, outcomes, strict=True):
            error = outcome.error if isinstance(outcome, Crashed) else None
            if isinstance(error, InputError) and (is_past or (unit.directory and not all_failed)):
                note = PartialResult("reading", Position(str(unit.path)), self.notes)
                note.omit(f"{unit.path.name} is left out", f"of this error: {failure_reason(error)}")
                continue
            text, mismatches = outcome.unwrap()
            self.units.append(unit)
            self.modules.append(parse_file(unit.path, text))
            self.notes += mismatches
