"""Loads a file as SSA for the analyses, annotated with a profile's branch weights and observed values."""

from pathlib import Path

from burnish.findings import Remark
from burnish.inputs import SUMMARISED, Form, Unit, read_text
from burnish.ir.parser import parse_module
from burnish.options import Options
from burnish.passes import profile_use
from burnish.toolchain import llvm


def read_summarised(unit: Unit, profile: Path | None) -> tuple[str, list[Remark]]:
    """The file's text, and a warning for each function that the profile does not fit."""
    if profile is None:
        return read_text(unit, SUMMARISED), []
    # Profiles are keyed to the front end's IR, as an optimised build has it.
    module = parse_module(read_text(unit, Form(library_inlines=True)))
    mismatches = list(profile_use.run(module, Options(profile_use=Path(profile))))
    return llvm.promote_to_ssa(str(module), infer_attributes=True), mismatches
