"""A points-to graph as DOT text, or as an SVG picture that needs no other tool."""

from collections.abc import Sequence
from html import escape
from itertools import accumulate

from burnish.analysis.pointers.findings import percentage
from burnish.analysis.pointers.graph import Arrow
from burnish.ir.graph import postorder
from burnish.report.layout import Layout, LayoutNode, Route

_CHARACTER_WIDTH = 7.3
_BOX_HEIGHT, _LABEL_HEIGHT = 26, 16
_BOX_PADDING = 20
_ROW_GAP, _COLUMN_GAP = 10, 44
_MARGIN = 36

#: An object by its name, or the label of the arrows between two objects.
_Item = str | tuple[str, str]


def _label(arrow: Arrow) -> str:
    return f"{arrow.field} {percentage(arrow.probability)}".strip()


def to_dot(arrows: Sequence[Arrow]) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    edges = [f"  {quoted(each.source)} -> {quoted(each.target)} [label={quoted(_label(each))}];" for each in arrows]
    return "\n".join(["digraph pointers {", "  rankdir=LR;", "  node [shape=box];", *edges, "}", ""])


def to_svg(arrows: Sequence[Arrow]) -> str:
    """One `<svg>` element, to save or to put in a page, whose text colour it takes."""
    picture = _Picture(arrows) if arrows else None
    width, height = (picture.width, picture.height) if picture else (2 * _MARGIN, 2 * _MARGIN)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height:.0f}" width="{width:.0f}" '
            'role="img" aria-label="Points-to graph" font-family="monospace" font-size="12" text-anchor="middle" '
            'fill="currentColor">',
            '<marker id="pointers-tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="9" markerHeight="9" '
            'markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0 L8,4 L0,8z" fill="#3b82c4"/></marker>',
            *(picture.elements() if picture else ()),
            "</svg>\n",
        ]
    )


class _Picture:
    """Layers run from left to right. Each label is a node on its arrow's way, so it covers nothing."""

    def __init__(self, arrows: Sequence[Arrow]) -> None:
        self._between: dict[tuple[str, str], list[Arrow]] = {}
        for arrow in sorted(arrows, key=lambda each: -each.probability):
            self._between.setdefault((arrow.source, arrow.target), []).append(arrow)
        successors: dict[_Item, list[_Item]] = {name: [] for each in arrows for name in (each.source, each.target)}
        for source, target in self._between:
            successors[source].append((source, target))
            successors[source, target] = [target]
        self._items = postorder(successors, successors.__getitem__)[::-1]
        numbers = {item: number for number, item in enumerate(self._items)}
        heights = [_BOX_HEIGHT if isinstance(item, str) else _LABEL_HEIGHT for item in self._items]
        self._layout = Layout([[numbers[each] for each in successors[item]] for item in self._items], heights, _ROW_GAP)
        self._widths = [0.0] * len(self._layout.layers)
        for item, node in zip(self._items, self._layout.nodes, strict=True):
            own = len(self._text(item)) * _CHARACTER_WIDTH + _BOX_PADDING
            self._widths[node.layer] = max(self._widths[node.layer], own)
        self._lefts = list(accumulate((width + _COLUMN_GAP for width in self._widths), initial=float(_MARGIN)))
        self.width, self.height = self._lefts[-1] - _COLUMN_GAP + _MARGIN, self._layout.breadth + 2 * _MARGIN

    def _text(self, item: _Item) -> str:
        if isinstance(item, str):
            return item
        likeliest, *others = self._between[item]
        return _label(likeliest) + (f" (+{len(others)})" if others else "")

    def elements(self) -> list[str]:
        routes = {(route.source, route.target): route for route in self._layout.routes}
        entering = {target: route for (_, target), route in routes.items()}
        leaving = {source: route for (source, _), route in routes.items()}
        lines, boxes = [], []
        for number, (item, node) in enumerate(zip(self._items, self._layout.nodes, strict=True)):
            if isinstance(item, str):
                boxes.append(self._box(item, node))
            else:
                lines.append(self._arrow(item, node, entering[number], leaving[number]))
        return lines + boxes

    def _sides(self, node: LayoutNode) -> tuple[float, float, float]:
        """The left, the right, and the height of the middle."""
        return self._lefts[node.layer], self._lefts[node.layer] + self._widths[node.layer], _MARGIN + node.place

    def _box(self, name: str, node: LayoutNode) -> str:
        left, right, y = self._sides(node)
        return (
            f'<rect x="{left:.0f}" y="{y - _BOX_HEIGHT / 2:.0f}" width="{right - left:.0f}" height="{_BOX_HEIGHT}" '
            f'rx="5" fill="#8882" stroke="currentColor"/>'
            f'<text x="{(left + right) / 2:.0f}" y="{y + 4:.0f}">{escape(name)}</text>'
        )

    def _arrow(self, ends: tuple[str, str], label: LayoutNode, entering: Route, leaving: Route) -> str:
        """One line for all the arrows between two boxes. Its tooltip lists them."""
        arrows, (left, right, y) = self._between[ends], self._sides(label)
        tip = "" if leaving.joins_another else ' marker-end="url(#pointers-tip)"'
        thickness = 0.6 + 1.9 * arrows[0].probability
        _, start, height = self._sides(entering.path[0])
        curve = f"M{start:.0f},{height:.0f}{self._curve(entering)}H{right:.0f}{self._curve(leaving)}"
        return (
            f"<g><title>{escape(', '.join(map(_label, arrows)))}</title>"
            f'<path d="{curve}" fill="none" stroke="#3b82c4"{tip} stroke-width="{thickness:.1f}"/>'
            f'<text x="{(left + right) / 2:.0f}" y="{y - 4:.0f}" font-size="11">{escape(self._text(ends))}</text></g>'
        )

    def _curve(self, route: Route) -> str:
        """From the right of the route's source. The lanes of a back edge are passed from right to left."""
        (_, x, y), heading, bend = self._sides(route.path[0]), 1, 0.55 * _COLUMN_GAP
        text = ""
        for node in route.path[1:]:
            left, right, level = self._sides(node)
            entry, leaves_at, direction = (right, left, -1) if node.is_of_back_edge else (left, right, 1)
            text += (
                f"C{x + heading * bend:.0f},{y:.0f} {entry - direction * bend:.0f},{level:.0f} {entry:.0f},{level:.0f}"
            )
            text += "" if node is route.path[-1] else f"H{leaves_at:.0f}"
            x, y, heading = leaves_at, level, direction
        return text
