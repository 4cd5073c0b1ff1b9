"""`burnish opt`: IR in, IR out."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from burnish import api
from burnish.cli.options import JsonFlag, SourceOptions
from burnish.cli.output import Output
from burnish.errors import InputError
from burnish.files import check_module_destination, write_atomically


def opt(
    file: Path,
    /,
    *,
    output: Annotated[Path, Parameter(name=("--output", "-o"), allow_leading_hyphen=True)],
    passes: str | None = None,
    raw: bool = False,
    print_after: str | None = None,
    time_passes: bool = False,
    source: SourceOptions = SourceOptions(),
    json: JsonFlag = False,
) -> None:
    """Run Burnish's passes on one module, and print their remarks.

    Parameters
    ----------
    file
        C, LLVM IR or bitcode. IR is taken as it is; C is first optimised by clang.
    output
        Where the IR goes: bitcode if the name ends in .bc, else text; - is standard output.
    passes
        Run only these, separated by commas.
    raw
        Leave the passes' output as it is, without LLVM optimising the changed functions again.
    print_after
        Print to standard error what these passes change: names separated by commas, or all.
    time_passes
        Print to standard error the CPU time that each pass takes.
    """
    to_stdout = str(output) == "-"
    if to_stdout and json:
        raise InputError("--json and -o - would both write to standard output")
    check_module_destination(output)
    sources = source.sources([file])
    names = None if passes is None else [name.strip() for name in passes.split(",") if name.strip()]
    cflags = list(sources.cflags)
    if print_after is not None:
        cflags.append(f"-fburnish-print-after={print_after}")
    if time_passes:
        cflags.append("-fburnish-time-passes")
    result = api.optimise(file, passes=names, cflags=cflags, database=sources.database, reoptimise=not raw)
    write_atomically(output, result.bitcode() if output.suffix == ".bc" else result.ir)
    with Output(json) as shown:
        for remark in result.remarks:
            (shown.note if to_stdout else shown.emit)(remark)
