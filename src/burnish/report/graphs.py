"""A points-to graph as DOT text, or as an SVG picture that needs no other tool."""

from collections.abc import Sequence
from html import escape

from burnish.analysis.pointers.findings import percentage
from burnish.analysis.pointers.graph import Arrow
from burnish.ir.graph import postorder

_CHARACTER_WIDTH = 7.3
_BOX_HEIGHT = 26
_ROW_HEIGHT = 52
_COLUMN_GAP = 190
_MARGIN = 44
#: How far along its curve a label may stand, in order of preference.
_LABEL_PLACES = (0.3, 0.7, 0.2, 0.8, 0.4, 0.6, 0.5)
_LINE_HEIGHT = 13

Point = tuple[float, float]


def _label(arrow: Arrow) -> str:
    return f"{arrow.field} {percentage(arrow.probability)}".strip()


def to_dot(arrows: Sequence[Arrow]) -> str:
    def quoted(text: str) -> str:
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    edges = [f"  {quoted(each.source)} -> {quoted(each.target)} [label={quoted(_label(each))}];" for each in arrows]
    return "\n".join(["digraph pointers {", "  rankdir=LR;", "  node [shape=box];", *edges, "}", ""])


def _columns(arrows: Sequence[Arrow]) -> list[list[str]]:
    """Each object stands to the right of those that point to it, but for the arrows that close a cycle."""
    targets: dict[str, list[str]] = {name: [] for arrow in arrows for name in (arrow.source, arrow.target)}
    for arrow in arrows:
        targets[arrow.source].append(arrow.target)
    depths = dict.fromkeys(targets, 0)
    placed = set()
    for name in reversed(postorder(targets, targets.__getitem__)):
        placed.add(name)
        for target in (each for each in targets[name] if each not in placed):
            depths[target] = max(depths[target], depths[name] + 1)
    for name in targets.keys() - {arrow.target for arrow in arrows}:
        depths[name] = min(depths[target] for target in targets[name]) - 1
    return [[name for name in targets if depths[name] == depth] for depth in sorted(set(depths.values()))]


class _Layout:
    def __init__(self, arrows: Sequence[Arrow]) -> None:
        columns = _columns(arrows)
        self.height = max(map(len, columns), default=0) * _ROW_HEIGHT + 2 * _MARGIN
        #: The left edge, the middle height and the width of each box.
        self.boxes: dict[str, tuple[float, float, float]] = {}
        left: float = _MARGIN
        for column in columns:
            width = max(map(len, column)) * _CHARACTER_WIDTH + 20
            step = (self.height - 2 * _MARGIN) / len(column)
            self.boxes |= {name: (left, _MARGIN + (row + 0.5) * step, width) for row, name in enumerate(column)}
            left += width + _COLUMN_GAP
        self.width = left - _COLUMN_GAP / 2
        #: The middle and the width of each text so far.
        self._texts = [(left + width / 2, middle + 5, width) for left, middle, width in self.boxes.values()]

    def place_label(self, curve: Sequence[Point], label: str) -> Point:
        """A point of the curve at which the label covers no other text, if there is one."""
        width = len(label) * _CHARACTER_WIDTH

        def is_free(point: Point) -> bool:
            near = (text for text in self._texts if abs(text[1] - point[1]) < _LINE_HEIGHT)
            return all(abs(x - point[0]) > (width + other) / 2 for x, _, other in near)

        points = [_point_on(curve, t) for t in _LABEL_PLACES]
        point = next(filter(is_free, points), points[0])
        self._texts.append((*point, width))
        return point


def _point_on(curve: Sequence[Point], t: float) -> Point:
    weights = ((1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3)
    x, y = (sum(weight * point[axis] for weight, point in zip(weights, curve, strict=True)) for axis in (0, 1))
    return x, y


def _box(name: str, layout: _Layout) -> str:
    left, middle, width = layout.boxes[name]
    return (
        f'<rect x="{left:.0f}" y="{middle - _BOX_HEIGHT / 2:.0f}" width="{width:.0f}" height="{_BOX_HEIGHT}" rx="5" '
        f'fill="#8882" stroke="currentColor"/>'
        f'<text x="{left + width / 2:.0f}" y="{middle + 4:.0f}">{escape(name)}</text>'
    )


def _curve(arrows: Sequence[Arrow], layout: _Layout) -> str:
    """One line for all the arrows between two boxes. Its tooltip lists them."""
    likeliest = max(arrows, key=lambda arrow: arrow.probability)
    (left, y1, width), (x2, y2, _) = layout.boxes[likeliest.source], layout.boxes[likeliest.target]
    x1 = left + width
    lift = 0 if x2 > x1 else 40
    controls = [(x1, y1), (x1 + 70, y1 - lift), (x2 - 70, y2 - lift), (x2, y2)]
    start, *rest = (f"{px:.0f},{py:.0f}" for px, py in controls)
    label = _label(likeliest) + (f" (+{len(arrows) - 1})" if len(arrows) > 1 else "")
    x, y = layout.place_label(controls, label)
    return (
        f"<g><title>{escape(', '.join(map(_label, arrows)))}</title>"
        f'<path d="M{start} C{" ".join(rest)}" fill="none" stroke="#3b82c4" marker-end="url(#pointers-tip)" '
        f'stroke-width="{0.6 + 1.9 * likeliest.probability:.1f}"/>'
        f'<text x="{x:.0f}" y="{y - 5:.0f}" font-size="11">{escape(label)}</text></g>'
    )


def to_svg(arrows: Sequence[Arrow]) -> str:
    """One `<svg>` element, to save or to put in a page, whose text colour it takes."""
    layout = _Layout(arrows)
    pairs: dict[tuple[str, str], list[Arrow]] = {}
    for arrow in arrows:
        pairs.setdefault((arrow.source, arrow.target), []).append(arrow)
    width = max(layout.width, 2 * _MARGIN)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {layout.height}" width="{width:.0f}" '
            'role="img" aria-label="Points-to graph" font-family="monospace" font-size="12" text-anchor="middle" '
            'fill="currentColor">',
            '<marker id="pointers-tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="9" markerHeight="9" '
            'markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0 L8,4 L0,8z" fill="#3b82c4"/></marker>',
            *(_curve(between, layout) for between in pairs.values()),
            *(_box(name, layout) for name in layout.boxes),
            "</svg>\n",
        ]
    )
