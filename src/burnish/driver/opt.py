"""The work of `burnish opt`: the stages of `cc` on one file, with IR as the result."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from burnish import inputs
from burnish.driver.command_line import header_flags
from burnish.driver.selection import options_for
from burnish.findings import Remark
from burnish.ir.annotations import lift_annotations
from burnish.ir.parser import parse_module
from burnish.options import Options
from burnish.passes.pipeline import FRONT_END, check_selection, runtime_files, selected
from burnish.passes.runner import Pipeline
from burnish.toolchain.clang import clang_command
from burnish.toolchain.jobs import sample_job
from burnish.toolchain.reoptimise import link_runtime
from burnish.toolchain.reoptimise import optimise as optimise_with_llvm


def run_stages(
    file: Path, options: Options, clang_flags: Sequence[str], database: Path | None, reoptimise: bool
) -> tuple[str, list[Remark]]:
    """The module's new text, and the passes' remarks."""
    level = next((flag[2:] for flag in reversed(clang_flags) if flag.startswith("-O")), "3")
    # Profiles are keyed to the front end's IR, so for them LLVM's passes have to wait.
    defers_llvm = file.suffix == ".c" and options.enabled and bool(selected(FRONT_END, options))
    deferring = ["-Xclang", "-disable-llvm-passes"] if defers_llvm else []
    sources = inputs.Sources([file], [*header_flags(options), *clang_flags, *deferring], database)
    module = inputs.load(sources, inputs.Form(level=level))[0].module
    job = sample_job([*clang_command(module.triple or None), "-O3", *clang_flags])
    options = options_for(job, options)
    check_selection(options)
    if not options.enabled:
        return str(module), []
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
        return text, pipeline.remarks
