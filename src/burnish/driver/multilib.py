"""Multilib selection: finds a processor's own libraries in a sysroot laid out for GCC, such as newlib's or picolibc's.

Clang knows only the top folder. The libraries there are for another processor, and link without a word.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from burnish.driver import processes

#: GCC's folder for each M-profile architecture.
_ARM_FOLDERS = {"v6m": "v6-m", "v7m": "v7-m", "v7em": "v7e-m", "v8m.base": "v8-m.base", "v8m.main": "v8-m.main"}
_ARM_FOLDERS["v8.1m.main"] = "v8-m.main"


def with_multilib(arguments: Sequence[str], clang: Sequence[str]) -> list[str]:
    """The linker's arguments, with that folder ahead of the top one. `clang` has the processor's flags."""
    roots = [word.removeprefix("--sysroot=") for word in arguments if word.startswith("--sysroot=")]
    top = Path(roots[-1], "lib") if roots else None
    if top is None or not any([*top.glob("thumb"), *top.glob("rv[36][24]*")]):
        return list(arguments)
    flags = os.fsdecode(processes.run([*clang, "-print-multi-flags-experimental"], capture=True).stdout)
    own = next((folder for folder in _candidates(top, flags) if folder.is_dir()), None)
    chosen = []
    for word in arguments:
        if own and word.startswith("-L") and Path(word[2:]) == top:
            chosen.append(f"-L{own}")
        chosen.append(str(own / "crt0.o") if own and Path(word) == top / "crt0.o" else word)
    return chosen


def _candidates(top: Path, flags: str) -> Iterator[Path]:
    options = dict(re.findall(r"^-+([\w-]+)=(.*)", flags, re.MULTILINE))
    if riscv := re.match(r"rv\d+", options.get("march", "")):
        letters = set(re.findall(r"(?:^|_)([a-y])\d", options["march"][riscv.end() :]))
        folders = (each for each in top.glob(f"{riscv[0]}*") if letters.issuperset(each.name[riscv.end() :]))
        for folder in sorted(folders, key=lambda each: (-len(each.name), each.name)):
            yield folder / options["mabi"]
    elif architecture := _ARM_FOLDERS.get(options.get("target", "").partition("-")[0].removeprefix("thumb")):
        abi, unit = options.get("mfloat-abi"), options.get("mfpu", "none")
        if unit != "none" and abi != "soft":
            for suffix in ("+fp",) if "-sp-" in unit else ("+dp", "+fp"):
                yield top / "thumb" / f"{architecture}{suffix}" / str(abi)
        if abi != "hard":
            yield top / "thumb" / architecture / "nofp"
