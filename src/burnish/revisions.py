"""Reads revisions of a git repository into temporary folders. It changes nothing there, and runs no filter."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from burnish.errors import InputError, Position

_SYMBOLIC_LINK, _SUBMODULE = b"120000", b"160000"
#: In a listing of a tree or of the index. It gives the commit and the path.
_SUBMODULE_ENTRY = re.compile(rb"\x00%b (?:commit )?(\w+)(?: \d)?\t([^\0]*)" % _SUBMODULE)
#: In bytes. A larger file is no source code.
_LARGEST_FILE = 1 << 26
#: What a build may generate, and a C file include.
_INCLUDED = ("*.h", "*.c", "*.inc", "*.inl", "*.def", "*.tbl")


def repository_root(folder: Path) -> Path:
    return Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")))


def tree_of(root: Path, revision: str) -> str | None:
    """The hash of a revision's tree, if there is such a revision."""
    try:
        return _git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}").decode().strip()
    except InputError:
        return None


def working_files(root: Path) -> list[Path]:
    """Those that git tracks or would track, with the submodules' own. They are relative to the root."""
    listed = [*_listed(root, "--cached", "--recurse-submodules"), *_listed(root, "--others", "--exclude-standard")]
    return [path for path in dict.fromkeys(listed) if (root / path).is_file()]


def moved_submodules(root: Path, old: str, new: str | None) -> list[Path]:
    """Those that are not checked out, and whose commit is another in `new`, or without that in the index."""
    listings = [
        _git(root, "ls-tree", "-r", "-z", "--full-tree", "--end-of-options", each)
        if each
        else _git(root, "ls-files", "--stage", "-z")
        for each in (old, new)
    ]
    before, after = (set(_SUBMODULE_ENTRY.findall(b"\0" + each)) for each in listings)
    paths = {Path(os.fsdecode(name)) for _, name in before ^ after}
    return sorted(path for path in paths if not (root / path / ".git").exists())


@contextmanager
def exported(root: Path, revision: str) -> Iterator[tuple[Path, list[Path]]]:
    """A folder with the revision, and its files. Links in it stand for the ignored headers, which a build has made."""
    if (tree := tree_of(root, revision)) is None:
        raise InputError(f"git knows no revision '{revision}'")
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        files = [path.relative_to(folder) for path in _write_tree(root, tree, folder)]
        _link(root, folder, _listed(root, "--others", "--ignored", "--exclude-standard", "--", *_INCLUDED))
        yield folder, [path for path in files if (folder / path).is_file()]


def _write_tree(repository: Path, tree: str, folder: Path) -> list[Path]:
    blobs: list[tuple[bytes, bytes, Path]] = []
    written = []
    for entry in _git(repository, "ls-tree", "-r", "-l", "-z", "--full-tree", tree).split(b"\0")[:-1]:
        head, _, name = entry.partition(b"\t")
        mode, _, hash, size = head.split()
        path = Path(os.fsdecode(name))
        if ".." in path.parts or path.is_absolute():
            raise InputError(f"the revision has a file outside the repository: {path}")
        if mode == _SUBMODULE and (repository / path / ".git").exists():
            written += _write_tree(repository / path, hash.decode(), folder / path)
        elif mode != _SUBMODULE and int(size) <= _LARGEST_FILE:
            blobs.append((mode, hash, folder / path))
    # Links come last, so that nothing is written through one.
    blobs.sort(key=lambda blob: blob[0] == _SYMBOLIC_LINK)
    for _, _, path in blobs:
        path.parent.mkdir(parents=True, exist_ok=True)
    for (mode, _, path), contents in zip(blobs, _contents(repository, [blob[1] for blob in blobs]), strict=True):
        if mode == _SYMBOLIC_LINK:
            path.symlink_to(os.fsdecode(contents))
        else:
            path.write_bytes(contents)
    return [*written, *(path for _, _, path in blobs)]


def _contents(repository: Path, hashes: list[bytes]) -> Iterator[bytes]:
    output = _git(repository, "cat-file", "--batch", given=b"".join(hash + b"\n" for hash in hashes))
    start = 0
    for _ in hashes:
        header_end = output.index(b"\n", start)
        end = header_end + 1 + int(output[start:header_end].split()[2])
        yield output[header_end + 1 : end]
        start = end + 1


def link_new_headers(root: Path, folder: Path, files: Iterable[Path]) -> None:
    """Add to an exported revision those that git neither tracks nor ignores. None may hide one of its own `files`."""
    names = {path.name for path in files}
    new = _listed(root, "--others", "--exclude-standard", "--", *_INCLUDED)
    _link(root, folder, (path for path in new if path.name not in names and path.suffix != ".c"))


def _link(root: Path, folder: Path, paths: Iterable[Path]) -> None:
    for path in paths:
        link = folder / path
        is_free = not os.path.lexists(link) and not any(each.is_file() or each.is_symlink() for each in link.parents)
        if is_free:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(root / path)


def _listed(root: Path, *options: str) -> list[Path]:
    return [Path(os.fsdecode(name)) for name in _git(root, "ls-files", "-z", *options).split(b"\0")[:-1]]


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    # A hook is run with these set for its own repository, which is not a submodule's.
    environment = {key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_INDEX_FILE")}
    try:
        result = subprocess.run(["git", *arguments], cwd=folder, input=given, capture_output=True, env=environment)
    except OSError as error:
        raise InputError(f"cannot run git: {error.strerror}") from None
    if result.returncode:
        cause = os.fsdecode(result.stderr).strip().removeprefix("fatal: ").partition("\n")[0]
        raise InputError(f"git failed: {cause}", Position(str(folder)))
    return result.stdout
