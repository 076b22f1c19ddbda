"""`draw`: a picture of a graph."""

import os
from pathlib import Path

from ..core.node import Node
from . import render
from .chain import Chain
from .diagram import diagram
from .outline import MAX_BOXES, Detail, Outline
from .page import page
from .values import counted

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".html")


def draw(node: Node, detail: Detail = "named", max_boxes: int = MAX_BOXES) -> "Picture":
    """Draw how `node` was computed, with the gradients if it is a single number.

    Unnamed steps fold into the formula of the node that uses them, unless `detail` is "ops". A graph with more than
    `max_boxes` boxes is summarised.
    """
    return Picture(Chain(Outline(node, detail, max_boxes)))


class Picture:
    """It shows inline in notebooks. `graph` is a `graphviz.Digraph`, and changes to it reach every format."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self.graph = diagram(chain)

    def svg(self) -> str:
        """The text of one `svg` element, ready for a file or a web page."""
        return render.svg(self.graph)

    def html(self) -> str:
        """A self-contained page that steps through the forward pass and the backward pass."""
        return page(self._chain, self.svg())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture in the format that the suffix names."""
        suffix = Path(path).suffix.lower()
        if suffix not in SUFFIXES:
            raise ValueError(f"Cannot tell the format of {os.fspath(path)!r}. End it in one of {', '.join(SUFFIXES)}.")
        if suffix in (".png", ".pdf"):
            content = render.rendered(self.graph, suffix[1:])
        else:
            content = (
                self.svg() if suffix == ".svg" else self.html() if suffix == ".html" else self.graph.source
            ).encode()
        Path(path).write_bytes(content)

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        boxes = counted(len(self._chain.outline.boxes), "box", "boxes")
        return f"<picture with {boxes}: use .save('graph.svg')>"
