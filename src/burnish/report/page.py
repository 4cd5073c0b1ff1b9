"""A report as one HTML file that needs nothing else.

The overview is plain HTML, so it shows at once. Everything else is drawn by the script, when it is looked at, from
compressed JSON. That travels as base64, in which no text of the user's can end the element that holds it.
"""

import base64
import gzip
import hashlib
import json
import textwrap
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files

import jinja2

from burnish.findings import Finding
from burnish.report.data import PageData
from burnish.report.graphs import graphviz_program
from burnish.report.model import Report
from burnish.report.topics import topic

#: They share one scope, and each uses only those before it.
_SCRIPTS = ("dom", "data", "syntax", "list", "findings", "graph", "graphviz", "source", "views", "search", "main")
_LINES_BEFORE, _LINES_AFTER = 1, 3
_LONGEST_LINE = 240


@dataclass(frozen=True)
class _Place:
    label: str
    link: str
    #: The lines around it, by their numbers.
    excerpt: dict[int, str]


def to_html(report: Report) -> str:
    """The page shows the source files as they are now."""
    data = PageData(report)
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.undefined = jinja2.StrictUndefined
    page = environment.from_string(_asset("page.html")).render(
        report=report,
        data=data,
        title=report.files[0].name if len(report.files) == 1 else data.folder.name,
        counts=Counter(map(topic, report.findings)),
        topic=topic,
        place=lambda finding: _place(finding, data),
        version=version("burnish"),
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        packed=_packed(json.dumps(data.tables(), separators=(",", ":")).encode()),
        graphviz=_packed(graphviz_program()) if report.drawings else "",
    )
    # A file's name need not be valid UTF-8, and the page must be.
    return page.encode(errors="backslashreplace").decode()


def _packed(contents: bytes) -> str:
    return base64.b64encode(gzip.compress(contents, compresslevel=5, mtime=0)).decode()


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _place(finding: Finding, data: PageData) -> _Place:
    file, line, _ = finding.position
    source, function = data.sources[data.file(file)], data.function(finding)
    if not 0 < line <= len(source.lines):
        return _Place(source.name, f"#function/{function}" if function >= 0 else "#findings", {})
    first = max(line - _LINES_BEFORE, 1)
    lines = [each.expandtabs()[:_LONGEST_LINE] for each in source.lines[first - 1 : line + _LINES_AFTER]]
    excerpt = dict(enumerate(textwrap.dedent("\n".join(lines)).split("\n"), first))
    return _Place(f"{source.name}:{line}", f"#source/{data.file(file)}/{line}", excerpt)
