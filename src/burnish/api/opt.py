"""Burnish's passes on one module."""

import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from burnish import inputs
from burnish.driver.command_line import header_flags
from burnish.driver.selection import options_for
from burnish.findings import Remark
from burnish.gc_tuning import collecting_seldom
from burnish.ir.annotations import lift_annotations
from burnish.ir.parser import parse_module
from burnish.options import split_flags
from burnish.passes.pipeline import FRONT_END, check_selection, runtime_files, selected
from burnish.passes.runner import Pipeline
from burnish.toolchain import llvm
from burnish.toolchain.clang import clang_command
from burnish.toolchain.jobs import sample_job
from burnish.toolchain.reoptimise import link_runtime
from burnish.toolchain.reoptimise import optimise as optimise_with_llvm


@dataclass(frozen=True)
class Optimised:
    #: The module's text.
    ir: str
    remarks: list[Remark]

    def bitcode(self) -> bytes:
        return bytes(llvm.parse(self.ir).as_bitcode())


@collecting_seldom()
def optimise(
    file: Path | str,
    *,
    passes: Collection[str] | None = None,
    cflags: Sequence[str] = (),
    database: Path | None = None,
    reoptimise: bool = True,
    with_text: bool = False,
) -> Optimised:
    """Run the stages of `burnish cc` on an IR file as it is, or on a C file as clang's optimiser leaves it.

    `cflags` may hold Burnish's own flags, such as `-fharden=detect`. The level is `-O3` unless they give another.
    With `with_text`, the remark on each change carries the function's IR before and after it.
    """
    options, clang_flags = split_flags(cflags)
    options = replace(options, only=None if passes is None else frozenset(passes), with_text=with_text)
    level = next((flag[2:] for flag in reversed(clang_flags) if flag.startswith("-O")), "3")
    # Profiles are keyed to the front end's IR, so for them LLVM's passes have to wait.
    defers_llvm = Path(file).suffix == ".c" and options.enabled and bool(selected(FRONT_END, options))
    deferring = ["-Xclang", "-disable-llvm-passes"] if defers_llvm else []
    sources = inputs.Sources([Path(file)], [*header_flags(options), *clang_flags, *deferring], database)
    module = inputs.load(sources, inputs.Form(level=level))[0].module
    job = sample_job([*clang_command(module.triple or None), "-O3", *clang_flags])
    options = options_for(job, options)
    check_selection(options)
    if not options.enabled:
        return Optimised(str(module), [])
    with tempfile.TemporaryDirectory(prefix="burnish-") as scratch:
        pipeline = Pipeline(options, job, Path(scratch), reoptimises=reoptimise)
        lift_annotations(module)
        pipeline.before_llvm(module)
        if defers_llvm:
            module = parse_module(optimise_with_llvm(str(module), job))
        text = pipeline.after_llvm(module) or str(module)
        if runtime := runtime_files(options):
            text = link_runtime(text, runtime, job, Path(scratch))
        pipeline.instrumentation.print_times(str(file))
        return Optimised(text, pipeline.remarks)
