"""`burnish analyze loops`."""

from pathlib import Path

from burnish import api
from burnish.cli.options import JsonFlag, SourceOptions
from burnish.cli.output import Output


def loops(*files: Path, source: SourceOptions = SourceOptions(), json: JsonFlag = False) -> None:
    """Find the work that each loop repeats, and the line that holds it there.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode.
    """
    with Output(json) as output:
        output.emit_all(api.analyze_loops(source.sources(files)))
