"""`burnish analyze loops`, called from Python."""

from collections.abc import Iterator

from burnish.analysis.loops import analyse_loops
from burnish.findings import Finding
from burnish.inputs import SUMMARISED, Sources, load


def analyze_loops(sources: Sources) -> Iterator[Finding]:
    """For each loop, the invariance degree of its chunks, or the line that holds each in the loop."""
    for loaded in load(sources, SUMMARISED):
        for function in loaded.module.definitions():
            yield from analyse_loops(function)
