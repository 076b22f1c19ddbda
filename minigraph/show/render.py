"""From DOT to SVG, PNG or PDF, with the Graphviz that pygraphviz bundles."""

import functools
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import graphviz
import numpy as np
import pygraphviz

PNG = {"dpi": "200", "size": "40,40"}  # inches, which keeps a large graph within what a bitmap can hold
FONTCONFIG = """<fontconfig>
  <dir>{bundled}</dir><dir>/usr/share/fonts</dir><dir>/System/Library/Fonts</dir><dir prefix="xdg">fonts</dir>
  <cachedir prefix="xdg">minigraph/fontconfig</cachedir><cachedir>{scratch}</cachedir>
  <config><rescan><int>0</int></rescan></config>
  <match target="font"><edit name="hinting"><bool>false</bool></edit></match>
</fontconfig>"""
STDERR = 2
_one_at_a_time = threading.Lock()  # Graphviz keeps global state


def rendered(digraph: graphviz.Digraph, format: str) -> bytes:
    with _one_at_a_time:
        _load_fonts()
        graph = pygraphviz.AGraph(string=digraph.source)
        if format == "png":
            graph.graph_attr.update({key: value for key, value in PNG.items() if not graph.graph_attr.get(key)})
        _lay_out(graph, digraph.engine)
        return bytes(graph.draw(format=format, prog="nop2"))


def _lay_out(graph: Any, engine: str) -> None:
    least_sizes = {node: {key: node.attr.get(key) or "" for key in ("width", "height")} for node in graph}
    graph.layout(engine)
    for node, size in least_sizes.items():
        node.attr.update(size)  # or a double outline would be added to the size a second time
    for edge in graph.edges():
        if edge.attr.get("lp") and edge.attr.get("pos") and (engine, graph.graph_attr.get("rankdir")) == ("dot", "LR"):
            _lower_label(edge.attr)


def _lower_label(edge: Any) -> None:
    """Graphviz places a label before it bends the edge, which may leave the label far above it."""
    points = (point for point in edge["pos"].split(";")[0].split() if point[0] not in "se")  # less the arrow tips
    (x, y), *corners = (np.array(point.split(","), float) for point in (edge["lp"], *points))
    t = np.linspace(0, 1, 20)[:, None]
    pieces = zip(corners[::3], corners[1::3], corners[2::3], corners[3::3], strict=False)
    curve = np.vstack([(1 - t) ** 3 * a + 3 * t * (1 - t) * ((1 - t) * b + t * c) + t**3 * d for a, b, c, d in pieces])
    lines = re.findall(r">([^<>]+)<", edge["label"]) or [edge["label"]]
    reach = float(edge["fontsize"] or 14) * np.array([0.3 * max(map(len, lines)), 0.75 * len(lines)])
    below = np.interp(x + np.linspace(-1, 1, 9) * reach[0], *curve.T).max()
    edge["lp"] = f"{x},{min(y, below + reach[1])}"


def svg(digraph: graphviz.Digraph) -> str:
    """One `svg` element that shrinks to fit, without the node ids that Graphviz offers as tooltips."""
    document = rendered(digraph, "svg").decode()
    element = re.sub(r"<!--.*?-->\n|<title>.*?</title>\n", "", document[document.index("<svg") :])
    return element.replace("<svg", '<svg style="max-width:100%;height:auto"', 1)


@functools.cache
def _load_fonts() -> None:
    """Start the bundled fontconfig on settings of our own, so that a machine with no fonts draws the same picture."""
    bundled = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")
    before = os.environ.get("FONTCONFIG_FILE")
    with tempfile.TemporaryDirectory() as scratch, _without_fontconfig_warnings():
        settings = Path(scratch, "fonts.conf")
        settings.write_text(FONTCONFIG.format(bundled=escape(str(bundled)), scratch=escape(scratch)), "utf-8")
        os.environ["FONTCONFIG_FILE"] = str(settings)
        try:
            pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")
        finally:
            del os.environ["FONTCONFIG_FILE"]
            os.environ.update({} if before is None else {"FONTCONFIG_FILE": before})


@contextmanager
def _without_fontconfig_warnings() -> Iterator[None]:
    """Even on minimal settings, it scans /usr/share/fontconfig/conf.avail and warns about files newer than itself."""
    stderr = os.dup(STDERR)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), STDERR)
        try:
            yield
        finally:
            os.dup2(stderr, STDERR)
            os.close(stderr)
            held.seek(0)
            os.write(STDERR, b"".join(line for line in held if not line.startswith(b"Fontconfig warning")))
