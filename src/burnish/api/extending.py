"""What a pass or an analysis of the user's own needs: the IR, and the way through the checker."""

from pathlib import Path

from burnish import inputs
from burnish.ir.model import Function
from burnish.ir.module import Module
from burnish.passes.profile_load import read_summarised
from burnish.passes.user_passes import rewriting as rewriting
from burnish.passes.user_passes import run_pass as run_pass


def load(sources: inputs.Sources, *, profile: Path | None = None) -> list[Module]:
    """A module for each file, in SSA form with debug information and with the profile's branch weights."""
    return [inputs.parse_file(unit.path, read_summarised(unit, profile)[0]) for unit in inputs.find_units(sources)]


def load_functions(sources: inputs.Sources, *, profile: Path | None = None) -> dict[str, Function]:
    """The functions that `load` finds, by name."""
    return {function.name: function for module in load(sources, profile=profile) for function in module.definitions()}
