"""The boxes and edges as a Graphviz graph."""

import graphviz

from . import trouble
from .chain import Chain
from .labels import FAINT, FAULT, FONT, GRADIENT, VALUE, box_label, edge_label, span
from .outline import Box

LINE = "#8792a2"
# The outlines differ as well as the colours, so that the kinds can be told apart in greyscale.
KINDS = {
    "variable": {"style": "rounded,filled", "fillcolor": "#fff3d1", "color": "#b07d0a", "penwidth": "2"},
    "data": {"style": "filled", "fillcolor": "#f1f2f4", "color": LINE, "penwidth": "1"},
    "result": {"style": "rounded,filled", "fillcolor": "#eef4ff", "color": "#8fabd9", "penwidth": "1"},
}
ROOT = {"fillcolor": "#dce8fc", "color": "#27508f", "peripheries": "2"}
SUMMARY = {"style": "rounded,filled,dashed", "fillcolor": "#ffffff", "color": FAINT}
MARKED = {"fillcolor": "#ffe9e9", "color": FAULT, "penwidth": "3"}
SPACING = {
    "LR": {"nodesep": "0.22", "ranksep": "0.42"},
    "TB": {"nodesep": "0.35", "ranksep": "0.14"},
}
MAX_COLUMNS = 7  # a wider graph runs down the page


def diagram(chain: Chain) -> graphviz.Digraph:
    boxes = chain.outline.boxes
    direction = "LR" if _columns(boxes) <= MAX_COLUMNS else "TB"
    graph = graphviz.Digraph()
    graph.graph_attr.update(SPACING[direction], rankdir=direction, pad="0.2", nslimit="20")
    graph.graph_attr.update(label=_legend(boxes), fontname=FONT, fontsize="11")
    graph.node_attr.update(shape="box", margin="0.13,0.05", height="0.4", fontname=FONT, fontsize="14")
    graph.edge_attr.update(color=LINE, arrowsize="0.7", penwidth="1.2", fontname=FONT, fontsize="13")
    faults, ids = trouble.origins(chain.outline), identifiers(boxes)
    for box in _reading_order(boxes[-1]):
        changes = ((ROOT, box is boxes[-1]), (SUMMARY, box.is_summary), (MARKED, box in faults))
        style = KINDS[box.kind] | {
            key: value for change, applies in changes if applies for key, value in change.items()
        }
        graph.node(ids[box], box_label(box, chain, faults.get(box)), id=ids[box], **style)
    for user in boxes:
        for source in _as_mentioned(user):
            link = next((link for link in chain.links[source] if link.user is user), None)
            graph.edge(
                ids[source],
                ids[user],
                edge_label(link) if link else None,
                id=f"{ids[source]}-{ids[user]}",
                style=None if link else "dashed",  # no gradient comes back this way
                weight="4" if source.kind == "result" else None,  # keeps the main line straight
            )
    return graph


def identifiers(boxes: list[Box]) -> dict[Box, str]:
    """Names are never used as ids, since DOT gives some of their characters a meaning."""
    return {box: f"n{i}" for i, box in enumerate(boxes)}


def _as_mentioned(box: Box) -> list[Box]:
    mentions = list(box.formula.parts()) if box.formula else []
    return sorted(box.inputs, key=lambda source: mentions.index(source.symbol) if mentions else 0)


def _reading_order(root: Box) -> list[Box]:
    """Graphviz keeps to the order in which it meets the boxes, where that costs no crossings."""
    found: dict[Box, None] = {}
    pending = [root]
    while pending:
        if (box := pending.pop()) not in found:
            found[box] = None
            pending += reversed(_as_mentioned(box))
    return sorted(found, key=lambda box: box.kind == "result")


def _columns(boxes: list[Box]) -> int:
    """How wide the graph is from left to right. A box that shows a matrix is about twice as wide as the others."""
    widths: dict[Box, int] = {}
    for box in boxes:
        widths[box] = 1 + (box.node.ndim > 1) + max((widths[source] for source in box.inputs), default=0)
    return widths[boxes[-1]]


def _legend(boxes: list[Box]) -> str:
    cells = []
    for kind, style in KINDS.items():
        if any(box.kind == kind for box in boxes):
            corners = ' style="rounded"' * ("rounded" in style["style"])
            frame = f'border="{style["penwidth"]}" color="{style["color"]}" bgcolor="{style["fillcolor"]}"{corners}'
            cells.append(f"<td {frame}>{span(f' {kind} ', FAINT)}</td>")
    cells.append(f"<td>{span(' value', VALUE)}</td>")
    if any(box.is_active for box in boxes):
        cells.append(f"<td>{span('derivative', GRADIENT)}</td>")
    return f'<<table border="0" cellspacing="8" cellpadding="3"><tr>{"".join(cells)}</tr></table>>'
