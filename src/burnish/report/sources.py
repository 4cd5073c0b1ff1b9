"""The text of the files that findings point into."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from burnish.errors import InputError
from burnish.files import read_bytes

#: Debug information and `#line` can name any file, and a page gets passed around, so only source goes into it.
_SOURCE_SUFFIXES = frozenset(
    [".c", ".h", ".i", ".inc", ".inl", ".def", ".tbl", ".y", ".l", ".re", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".rs"]
)


@dataclass(frozen=True)
class SourceFile:
    #: Relative to the project's folder, if it is in there.
    name: str
    #: Empty if the file is missing or is no source.
    lines: list[str]


def project_folder(files: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([os.path.normpath(file.absolute().parent) for file in files]))


def read_source(path: Path, folder: Path) -> SourceFile:
    name = str(path.relative_to(folder) if path.is_relative_to(folder) else path)
    if path.resolve().suffix.lower() not in _SOURCE_SUFFIXES or not path.is_file():
        return SourceFile(name, [])
    try:
        text = read_bytes(path).decode("utf-8-sig", "backslashreplace")
    except InputError:
        return SourceFile(name, [])
    # Lines end where clang ends them, and so not at a form feed.
    return SourceFile(name, re.split(r"\r\n|\r|\n", text.rstrip("\r\n")))
