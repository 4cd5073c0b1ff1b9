"""Burnish's passes on one module."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from burnish.driver.opt import run_stages
from burnish.findings import Remark
from burnish.gc_tuning import collecting_seldom
from burnish.options import split_flags
from burnish.toolchain import llvm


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
    return Optimised(*run_stages(Path(file), options, clang_flags, database, reoptimise))
