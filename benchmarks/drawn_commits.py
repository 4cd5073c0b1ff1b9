"""`burnish verify --git` on 40 commits that a fixed rule draws from four repositories."""

import re
import subprocess
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

from benchmarks.commits import Commit, measured
from benchmarks.harness import CLANG, Row, Settings, Skipped

#: Each with the newest commit that counts.
_REPOSITORIES = {
    "mity/md4c": "c4be8625eb11725d604232b028df10c2ddf9b577",
    "ccxvii/mujs": "2385035568eea7936bdae328d3f0668e1a32ad88",
    "michaelforney/samurai": "addea50762f69dcf6e0699404e0d7f4ef7a0491f",
    "lz4/lz4": "d9c01a3d49114dc28e2dfbbc0a8990e88be7b694",
}
_KINDS = {
    "refactor": r"refactor|simplif|clean ?up|redundant|unnecessary|unneeded|unused|dead code|rename|tidy|optimi[sz]",
    "fix": r"\bfix|\bbug",
}
_NEITHER = r"warning|typo|comment|build|compil|test|\bdoc"
_NO_PRODUCT = r"test|example|bench|fuzz|contrib"
_EACH_KIND, _MOST_LINES = 20, 60


def rows(settings: Settings) -> Iterator[Row]:
    yield from measured(drawn(settings), settings)


def drawn(settings: Settings) -> Iterator[Commit]:
    """The repositories take turns, each with its newest commit of the kind that is left."""
    for kind in _KINDS:
        histories = (
            _history(settings, settings.clones / Path(name).name, head, kind) for name, head in _REPOSITORIES.items()
        )
        yield from islice(filter(None, chain.from_iterable(zip_longest(*histories))), _EACH_KIND)


def _git(clone: Path, *words: str) -> bytes:
    return subprocess.run(["git", *words], cwd=clone, capture_output=True, check=True).stdout


def _history(settings: Settings, clone: Path, head: str, kind: str) -> Iterator[Commit]:
    """The commits that change a few lines of one C file of the product, and no other C file or header of it."""
    if not clone.is_dir():
        raise Skipped(f"needs the clone {clone}")
    for line in (
        _git(clone, "log", "--no-merges", "--min-parents=1", "--format=%H %s", head)
        .decode(errors="replace")
        .splitlines()
    ):
        hash, _, subject = line.lower().partition(" ")
        said = next((each for each, pattern in _KINDS.items() if re.search(pattern, subject)), None)
        if said != kind or re.search(_NEITHER, subject):
            continue
        changes = (
            each.split("\t") for each in _git(clone, "diff", "--numstat", f"{hash}^", hash).decode().splitlines()
        )
        code = [each for each in changes if each[2].endswith((".c", ".h")) and not re.search(_NO_PRODUCT, each[2])]
        if len(code) == 1 and code[0][2].endswith(".c") and int(code[0][0]) + int(code[0][1]) <= _MOST_LINES:
            old, new = (_words(settings, clone, revision, code[0][2]) for revision in (f"{hash}^", hash))
            if old and new and old != new:
                yield Commit(clone, hash, code[0][2], kind)


def _words(settings: Settings, clone: Path, revision: str, file: str) -> bytes | None:
    """The file after preprocessing and without white space, if clang compiles it with no flags."""
    tree = settings.scratch / f"drawn-{revision}"
    tree.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x"], cwd=tree, input=_git(clone, "archive", revision), check=True)
    command = [*CLANG, "-w", "-I.", "-D__LINE__=0", file]
    if subprocess.run([*command, "-fsyntax-only"], cwd=tree, capture_output=True).returncode:
        return None
    return b"".join(subprocess.run([*command, "-E", "-P"], cwd=tree, capture_output=True).stdout.split())
