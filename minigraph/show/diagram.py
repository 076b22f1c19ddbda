"""The boxes and edges as a Graphviz graph."""

import re
from html import escape

import graphviz
import numpy as np

from . import trouble
from .cancel import length
from .chain import Chain, Link
from .formula import Formula, Slope, Value
from .lesson import left_out
from .notation import text
from .outline import Box
from .render import FONT
from .values import counted, dimensions, is_finite, preview

INK, FAINT, LINE = "#1b2430", "#66707e", "#8792a2"
VALUE, GRADIENT, FAULT = "#1456b8", "#b8430f", "#c1121f"
# The outlines differ as well as the colours, so that the kinds can be told apart in greyscale.
STYLES = {
    "variable": {"style": "rounded,filled", "fillcolor": "#fff3d1", "color": "#b07d0a", "penwidth": "2"},
    "data": {"style": "filled", "fillcolor": "#f1f2f4", "color": "#8792a2", "penwidth": "1"},
    "result": {"style": "rounded,filled", "fillcolor": "#eef4ff", "color": "#7f9fd1", "penwidth": "1"},
}
ROOT = {"fillcolor": "#d5e3fb", "color": "#27508f", "penwidth": "1.4", "peripheries": "2"}
SUMMARY = {"style": "rounded,filled,dashed", "fillcolor": "#ffffff", "color": FAINT}
MARKED = {"fillcolor": "#ffe9e9", "color": FAULT, "penwidth": "3"}

LINE_WIDTH = 44  # characters
MAX_LINES = 4
MAX_INLINE = 28  # characters of a gradient's formula in a box
MAX_ON_EDGE = 44
MAX_COLUMNS = 6  # a deeper graph runs down the page


def diagram(chain: Chain) -> graphviz.Digraph:
    boxes = chain.outline.boxes
    graph = graphviz.Digraph(
        graph_attr={"rankdir": _direction(boxes), "nodesep": "0.24", "ranksep": "0.3", "pad": "0.2"}
        | {"fontname": FONT, "fontsize": "11", "fontcolor": FAINT, "label": _legend(boxes), "nslimit": "20"},
        node_attr={"shape": "box", "margin": "0.13,0.05", "height": "0.4", "fontname": FONT, "fontsize": "14"},
        edge_attr={"color": LINE, "arrowsize": "0.7", "penwidth": "1.2", "fontname": FONT, "fontsize": "13"},
    )
    origins = trouble.origins(chain.outline)
    ids = identifiers(boxes)
    for box in _reading_order(boxes[-1], {}):
        style = STYLES[box.kind] | (ROOT if box is boxes[-1] else {}) | (SUMMARY if box.is_summary else {})
        rows = _value_rows(box) + _gradient_rows(box, chain)
        if box in origins:
            style |= MARKED
            rows.append(_span(f"⚠ {origins[box]}", FAULT, 12, bold=True))
        graph.node(ids[box], _label(rows), id=ids[box], **style)
    for user in boxes:
        for source in _as_mentioned(user):
            link = next((link for link in chain.links[source] if link.user is user), None)
            style = {"id": f"{ids[source]}-{ids[user]}"} | ({} if link else {"style": "dashed"})
            if source.kind == "result":
                style["weight"] = "4"  # keeps the main line straight
            graph.edge(ids[source], ids[user], link and _edge_label(link), **style)
    return graph


def identifiers(boxes: list[Box]) -> dict[Box, str]:
    """Names are never used as ids, since DOT gives some of their characters a meaning."""
    return {box: f"n{i}" for i, box in enumerate(boxes)}


def _as_mentioned(box: Box) -> list[Box]:
    mentions = list(box.formula.parts()) if box.formula else []
    return sorted(box.inputs, key=lambda source: mentions.index(source.symbol) if mentions else 0)


def _reading_order(box: Box, found: dict[Box, None]) -> dict[Box, None]:
    """Graphviz keeps to the order in which it meets the boxes, where that costs no crossings."""
    for source in _as_mentioned(box):
        if source not in found:
            _reading_order(source, found)
    found[box] = None
    return found


def _direction(boxes: list[Box]) -> str:
    depths: dict[Box, int] = {}
    for box in boxes:
        depths[box] = 1 + max((depths[source] for source in box.inputs), default=0)
    return "LR" if depths[boxes[-1]] <= MAX_COLUMNS else "TB"


def _value_rows(box: Box) -> list[str]:
    name, value = text.name(box.symbol.name), box.node.value
    if box.formula:
        rows = [_span(line, INK, bold=True) for line in _wrapped(f"{name} = {text(box.formula)}")]
    elif box.is_summary or box.node.shape:
        rows = [_span(name, INK, bold=True)]
    else:
        return [_span(f"{name} = ", INK, bold=True) + _span(text(Value(value)), VALUE, bold=True)]
    if box.is_summary:
        amount, kinds = left_out(box)
        rows += [_span(f"{amount} left out", INK, 12), _span(kinds, FAINT, 11)]
    if box.node.shape:
        rows[-1] += _span(f"  {dimensions(box.node.shape)}", FAINT, 11)
        return [*rows, _array(value, VALUE)]
    return [*rows, _span(text(Value(value)), VALUE)]


def _gradient_rows(box: Box, chain: Chain) -> list[str]:
    if box.gradient is None or box is chain.outline.root:
        return []
    sides, formula = [text(chain.slope(box))], chain.gradients.get(box)
    is_on_edge = any(link.user is chain.outline.root and link.local == formula for link in chain.links[box])
    if formula and not is_on_edge and _is_brief(formula):
        sides.append(text(formula))
    if box.node.shape:
        return [_span(" = ".join(sides), GRADIENT, 13), _array(box.gradient, GRADIENT)]
    return [_span(" = ".join(dict.fromkeys([*sides, text(Value(box.gradient))])), GRADIENT, 13)]


def _is_brief(formula: Formula) -> bool:
    is_closed = not any(isinstance(part, Slope) for part in formula.parts())
    return is_closed and length(formula) > 0 and len(text(formula)) <= MAX_INLINE


def _edge_label(link: Link) -> str | None:
    """The local derivative, or for arrays what the edge does to the gradient."""
    formula = link.local or link.step
    if formula is None:
        return None
    if len(text(formula)) > 2 * MAX_ON_EDGE:
        formula = Slope(link.user.symbol, link.source.symbol)
    return _label([_span(line, GRADIENT) for line in _wrapped(text(formula), MAX_ON_EDGE * 2 // 3)], padding=3)


def _array(array: np.ndarray, colour: str) -> str:
    rows = preview(array)
    if array.ndim == 1 or not array.size:
        line = _span(text(Value(array.ravel())), colour, 12)
    else:
        cells = ("".join(f'<td align="right">{_span(f" {entry} ", colour, 11)}</td>' for entry in row) for row in rows)
        line = f'<table border="0" cellspacing="0" cellpadding="0">{"".join(f"<tr>{x}</tr>" for x in cells)}</table>'
    if is_finite(array):
        return line
    tally = _span(f"{counted(np.count_nonzero(~np.isfinite(array)), 'entry', 'entries')} not finite", colour, 11)
    return _label([line, tally])[1:-1]


def _legend(boxes: list[Box]) -> str:
    kinds = {box.kind for box in boxes}
    cells = [
        f'<td style="{"rounded" * ("rounded" in style["style"]) or "solid"}" border="{round(float(style["penwidth"]))}" '
        f'color="{style["color"]}" bgcolor="{style["fillcolor"]}">{_span(f" {kind} ", FAINT)}</td>'
        for kind, style in STYLES.items()
        if kind in kinds
    ]
    cells.append(f"<td>{_span(' value', VALUE)}</td>")
    if any(box.is_active for box in boxes):
        cells.append(f"<td>{_span('derivative', GRADIENT)}</td>")
    return f'<<table border="0" cellspacing="7" cellpadding="3"><tr>{"".join(cells)}</tr></table>>'


def _wrapped(formula: str, width: int = LINE_WIDTH) -> list[str]:
    """Lines that break before a plus or a minus, or after a comma."""
    lines = [""]
    for piece in re.split(r"(?= [+−] )|(?<=,)(?= )", formula):
        if lines[-1] and len(lines[-1] + piece) > width:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines[:MAX_LINES]] + ["…"] * (len(lines) > MAX_LINES)


def _label(rows: list[str], padding: int = 2) -> str:
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="{padding}">{cells}</table>>'


def _span(words: str, colour: str, size: int | None = None, bold: bool = False) -> str:
    # Graphviz reads \N and its like even here, and its parser trips on a lone bracket.
    safe = escape(words.replace("\\", "\\\\")).replace("]", "&#93;")
    points = f' point-size="{size}"' if size else ""
    return f'<font color="{colour}"{points}>{f"<b>{safe}</b>" if bold else safe}</font>'
