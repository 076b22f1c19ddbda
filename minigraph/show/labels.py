"""What is written in a box and on an edge, in Graphviz's HTML-like markup."""

import re
from html import escape
from itertools import accumulate
from typing import Any

import numpy as np

from . import trouble
from .algebra import bare
from .chain import Chain, Link
from .formula import Slope, Value, is_closed
from .lesson import left_out
from .notation import text
from .outline import Box
from .values import DOWNWARD_GAP, GAP, counted, dimensions, preview

# matplotlib ships the DejaVu fonts, and each stand-in has nearly the same widths.
FONT, MONOSPACE = "DejaVu Sans,Verdana,sans-serif", "DejaVu Sans Mono,Menlo,Courier New,monospace"
INK, FAINT, VALUE, GRADIENT, FAULT = "#1b2430", "#66707e", "#1456b8", "#b8430f", "#c1121f"
MATRIX_DIGITS = 3
IN_MONOSPACE = str.maketrans({" ": "\N{NO-BREAK SPACE}", DOWNWARD_GAP: GAP})  # the font has no ⋮
# In characters.
BOX_WIDTH = 42
EDGE_WIDTH = 30
MAX_GRADIENT = 32
MAX_LINES = 5


def box_label(box: Box, chain: Chain, fault: str | None) -> str:
    rows = _value_rows(box)
    if not box.is_summary and trouble.rescued(box):
        rows.append(span("from a stable form", VALUE, 11))
    if box.gradient is not None and box is not chain.outline.root:
        rows += _gradient_rows(box, chain)
    return _table([*rows, span(f"⚠ {fault}", FAULT, 12, bold=True)] if fault else rows)


def edge_label(link: Link) -> str | None:
    """The local derivative, or for arrays what the edge does to the gradient."""
    formula = link.local or link.step
    if formula is None:
        return None
    if len(text(formula)) > 3 * EDGE_WIDTH:
        formula = Slope(link.user.symbol, link.source.symbol)
    return _table([span(f" {line} ", GRADIENT) for line in wrapped(text(formula), EDGE_WIDTH)])


def _value_rows(box: Box) -> list[str]:
    name, value = text.name(box.symbol.name), box.node.value
    if box.kind != "result" and not value.shape:
        return [span(f"{name} = ", INK, bold=True) + span(text(Value(value)), VALUE, bold=True)]
    lines = wrapped(f"{name} = {text(box.formula)}" if box.formula else name, BOX_WIDTH)
    rows = [span(line, INK, bold=True) for line in lines[:MAX_LINES] + [GAP] * (len(lines) > MAX_LINES)]
    if value.shape:
        rows[-1] += span(f"  {dimensions(value.shape)}", FAINT, 11)
    if box.is_summary:
        amount, kinds = left_out(box)
        rows += [span(f"{amount} left out", INK, 12), span(kinds, FAINT, 11)]
    return rows + (_array_rows(value, VALUE) if value.shape else [span(text(Value(value)), VALUE)])


def _gradient_rows(box: Box, chain: Chain) -> list[str]:
    sides, formula = [text(chain.slope(box))], chain.gradients.get(box)
    is_on_edge = any(link.user is chain.outline.root and link.local == formula for link in chain.links[box])
    if formula and is_closed(formula) and len(text(formula)) <= MAX_GRADIENT and (box.node.shape or not is_on_edge):
        sides.append(text(bare(formula)))
    if trouble.overflows(box, chain.outline):
        return [span(f"{' = '.join(sides)} overflows", GRADIENT, 13)]
    if box.node.shape:
        return [span(" = ".join(sides), GRADIENT, 13), *_array_rows(box.gradient, GRADIENT)]
    return [span(" = ".join(dict.fromkeys([*sides, text(Value(box.gradient))])), GRADIENT, 13)]


def _array_rows(array: Any, colour: str) -> list[str]:
    rows = preview(array, MATRIX_DIGITS)
    shown = _matrix(rows, colour) if len(rows) > 1 and array.size else span(text(Value(array)), colour, 12)
    faulty = int(np.count_nonzero(~np.isfinite(array)))
    return [shown] + [span(f"{counted(faulty, 'entry', 'entries')} not finite", colour, 11)] * bool(faulty)


def _matrix(rows: list[list[str]], colour: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    brackets = [("⎡", "⎤"), *[("⎢", "⎥")] * (len(rows) - 2), ("⎣", "⎦")]
    lines = (
        left + "  ".join(map(str.rjust, row, widths)) + right for row, (left, right) in zip(rows, brackets, strict=True)
    )
    block = "<br/>".join(lines).translate(IN_MONOSPACE)
    return f'<font face="{MONOSPACE}" color="{colour}" point-size="11">{block}</font>'


def wrapped(formula: str, width: int) -> list[str]:
    """Lines that break before an operator or after a comma, within as few brackets as can be."""
    depths = list(accumulate((c in "([") - (c in ")]") for c in formula))
    gaps = [m.start() for m in re.finditer(r" (?=[+−⊙] )|(?<=,) ", formula) if width // 3 <= m.start() <= width]
    if len(formula) <= width + 4 or not gaps:
        return [formula]
    at = min(gaps, key=lambda i: (depths[i], formula[i + 1] == "⊙", -i))
    return [formula[:at], *wrapped(formula[at + 1 :], width)]


def _table(rows: list[str]) -> str:
    cells = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="2">{cells}</table>>'


def span(words: str, colour: str, size: int | None = None, bold: bool = False) -> str:
    # Graphviz reads \N and its like even here, and its parser trips on a lone bracket.
    safe = escape(words.replace("\\", "\\\\")).replace("]", "&#93;")
    points = f' point-size="{size}"' if size else ""
    return f'<font color="{colour}"{points}>{f"<b>{safe}</b>" if bold else safe}</font>'
