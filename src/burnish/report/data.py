"""A report as the compact JSON that the page's script reads. `assets/data.js` names the columns of each table."""

from collections.abc import Hashable
from pathlib import Path
from typing import Generic, TypeVar

from burnish.findings import Finding, Remark
from burnish.report.diff import side_by_side
from burnish.report.layout import Layout
from burnish.report.lines import Json, own_fields, to_json
from burnish.report.model import Drawing, Report
from burnish.report.outline import BlockOutline, FunctionIndex, Outline
from burnish.report.sources import SourceFile, project_folder, read_source
from burnish.report.topics import TOPICS, Topic, describe, topic

T = TypeVar("T", bound=Hashable)

_NONE = -1
#: In pixels, for the boxes that `assets/graph.js` draws.
_CHARACTER_WIDTH, _BOX_PADDING, _BOX_GAP = 7, 18, 22
#: In characters: a box's line of code, and what its caption has besides the block's name and line.
_LONGEST_CODE, _CAPTION_WORDS = 34, 17
_SMALL_PRINT = 0.87


class _Numbering(dict[T, int], Generic[T]):
    """Numbers each key when it is first asked for."""

    def __missing__(self, key: T) -> int:
        self[key] = len(self)
        return self[key]


class PageData:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._index = FunctionIndex(report.functions)
        self.folder = project_folder(report.files)
        named = {each.position.file for each in report.functions} | {each.position.file for each in report.findings}
        paths = set(map(self._index.path, named))
        sources = {path: read_source(Path(path), self.folder) for path in paths}
        order = sorted(paths, key=lambda path: (Path(sources[path].name).is_absolute(), sources[path].name))
        self._files = {path: number for number, path in enumerate(order)}
        self.sources: list[SourceFile] = [sources[path] for path in order]
        self._functions = {each: number for number, each in enumerate((None, *report.functions), _NONE)}
        self._changes = _Numbering[tuple[str, str, str]]()
        examples = {topic(finding): finding for finding in report.findings}
        self.topics: dict[str, Topic] = {name: TOPICS[name] for name in TOPICS if name in examples}
        self.topics |= {name: describe(finding) for name, finding in examples.items()}

    def file(self, name: str) -> int:
        return self._files[self._index.path(name)]

    def function(self, finding: Finding) -> int:
        return self._functions[self._index.home(finding)]

    def change(self, finding: Finding) -> int:
        """Several remarks may tell of one change."""
        if isinstance(finding, Remark) and finding.before:
            return self._changes[finding.function, finding.before, finding.after]
        return _NONE

    def tables(self) -> dict[str, object]:
        report = self._report
        topics = {name: number for number, name in enumerate(self.topics)}
        findings = [[topics[topic(finding)], *self._finding(finding)] for finding in report.findings]
        return {
            "profiled": report.profile is not None,
            "topics": [{"name": name, "label": each.label} for name, each in self.topics.items()],
            "files": [[source.name, "\n".join(source.lines)] for source in self.sources],
            "functions": list(map(self._function, report.functions)),
            "findings": findings,
            "changes": [[function, side_by_side(before, after)] for function, before, after in self._changes],
            "drawings": list(map(self._drawing, report.drawings)),
        }

    def _drawing(self, drawing: Drawing) -> list[Json]:
        return [self._functions[self._index.function(drawing.file, drawing.function)], drawing.dot]

    def _finding(self, finding: Finding) -> list[Json]:
        file, line, column = finding.position
        place: list[Json] = [self.file(file), line, column, self.function(finding)]
        return [
            *place,
            round(finding.priority, 2),
            finding.message,
            _rounded(own_fields(finding)),
            self.change(finding),
        ]

    def _function(self, function: Outline) -> list[object]:
        blocks = [
            [each.name, each.line, each.instructions, _rounded(each.runs), _rounded(to_json(each.successors))]
            for each in function.blocks
        ]
        file, line, _ = function.position
        hotness = round(self._index.level(function.peak), 2)
        layout = _flow_layout(function, self.sources[self.file(file)].lines)
        return [
            function.name,
            self.file(file),
            line,
            _rounded(function.calls),
            hotness,
            blocks,
            layout,
            function.can_run,
        ]


def _flow_layout(function: Outline, lines: list[str]) -> list[object]:
    """Each block's place, layer and width; each edge's ends, lanes and whether it joins another; and the extent."""

    def width(block: BlockOutline) -> int:
        code = " ".join(lines[block.line - 1].split()) if 0 < block.line <= len(lines) else ""
        caption = _SMALL_PRINT * (len(block.name) + len(str(block.line)) + _CAPTION_WORDS)
        return _BOX_PADDING + round(_CHARACTER_WIDTH * max(caption, min(len(code), _LONGEST_CODE)))

    layout = Layout([list(each.successors) for each in function.blocks], list(map(width, function.blocks)), _BOX_GAP)
    nodes = [[round(node.place), node.layer, node.size] for node in layout.nodes]
    edges = [
        [each.source, each.target, each.joins_another, [round(lane.place) for lane in each.path if not lane.size]]
        for each in layout.routes
    ]
    return [nodes, edges, round(layout.breadth), len(layout.layers)]


def _rounded(value: Json) -> Json:
    """To three digits, which is all that the page shows. What is nearly certain stays short of it."""
    match value:
        case float():
            return 0.9999 if 0.999 < value < 1 else float(f"{value:.3g}")
        case list():
            return list(map(_rounded, value))
        case dict():
            return {key: _rounded(member) for key, member in value.items()}
    return value
