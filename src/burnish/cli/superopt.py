"""`burnish superopt`: search for cheaper equivalents."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from burnish import api
from burnish.cli.options import JsonFlag, SourceOptions, WorkOptions
from burnish.cli.output import Output
from burnish.errors import InputError
from burnish.files import check_module_destination, write_atomically


def superopt(
    *files: Path,
    function: str | None = None,
    output: Annotated[Path | None, Parameter(name=("--output", "-o"), allow_leading_hyphen=True)] = None,
    search: Literal["enumerate", "egraph", "stochastic"] | None = None,
    objective: Literal["speed", "size"] | None = None,
    target: str | None = None,
    cpu: str | None = None,
    rules: Path | None = None,
    source: SourceOptions = SourceOptions(),
    work: WorkOptions = WorkOptions(),
    json: JsonFlag = False,
) -> None:
    """Search integer code for cheaper equivalents, and prove them. Each function gets 10 CPU seconds by default.

    Parameters
    ----------
    files
        C, LLVM IR or bitcode. IR is taken as it is; C is first optimised by clang.
    function
        Search only the function of this name.
    output
        Where the module with the replacements goes: bitcode if the name ends in .bc, else text; - is standard output.
    search
        Use only this search. By default the three cooperate. egraph needs the extra of that name.
    objective
        What to lower. By default speed, or size in a function compiled with -Os.
    target
        The triple of the machine to cost for. By default the module's, or x86-64.
    cpu
        The CPU to cost for, as LLVM names it. By default the function's, or x86-64-v3.
    rules
        Generalise the discoveries and add them to this rules file.
    """
    from burnish.inputs import find_units
    from burnish.rules.saving import add_rules
    from burnish.superopt import egraph
    from burnish.toolchain import llvm

    sources = source.sources(files, work.jobs)
    to_stdout = str(output) == "-"
    if to_stdout and json:
        raise InputError("--json and -o - would both write to standard output")
    if output and len(find_units(sources)) > 1:
        raise InputError("-o takes the module of one file, but there are several")
    if output:
        check_module_destination(output)
    if rules:
        add_rules(rules, [])
    with Output(json) as shown:
        if search is None and not egraph.has_egglog():
            shown.note(egraph.WARNING)
        for finding in api.superoptimise(
            sources,
            function=function,
            search=api.Method(search) if search else None,
            objective=api.Objective(objective) if objective else None,
            target=target,
            cpu=cpu,
            with_rules=rules is not None,
            resources=work.resources(shown.progress),
        ):
            (shown.note if to_stdout else shown.emit)(finding)
            if rules and finding.rules:
                add_rules(rules, finding.rules)
    if output:
        text = str(finding.loaded.module)
        write_atomically(output, bytes(llvm.parse(text).as_bitcode()) if output.suffix == ".bc" else text)
