"""From DOT to SVG, PNG or PDF, with the Graphviz that pygraphviz bundles."""

import functools
import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from importlib.util import find_spec
from pathlib import Path

import pygraphviz

FONT = "DejaVu Sans,Verdana,sans-serif"  # matplotlib ships the first, and the second has nearly the same widths
PNG = {"dpi": "200", "size": "40,40"}  # inches, which keeps a large graph within what a bitmap can hold
FONTCONFIG = """<fontconfig>
  <dir>{bundled}</dir><dir>/usr/share/fonts</dir><dir>/System/Library/Fonts</dir><dir prefix="xdg">fonts</dir>
  <cachedir prefix="xdg">minigraph/fontconfig</cachedir><cachedir>{scratch}</cachedir>
  <config><rescan><int>0</int></rescan></config>
  <match target="font"><edit name="hinting"><bool>false</bool></edit></match>
</fontconfig>"""
STDERR = 2
_one_at_a_time = threading.Lock()  # Graphviz keeps global state


def rendered(dot: str, format: str) -> bytes:
    with _one_at_a_time:
        _load_fonts()
        graph = pygraphviz.AGraph(string=dot)
        if format == "png":
            graph.graph_attr.update({key: value for key, value in PNG.items() if not graph.graph_attr.get(key)})
        return bytes(graph.draw(format=format, prog="dot"))


def svg(dot: str) -> str:
    """One `svg` element that shrinks to fit, without the node ids that Graphviz offers as tooltips."""
    document = rendered(dot, "svg").decode()
    element = re.sub(r"<!--.*?-->\n|<title>.*?</title>\n", "", document[document.index("<svg") :])
    return element.replace("<svg", '<svg style="max-width:100%;height:auto"', 1)


@functools.cache
def _load_fonts() -> None:
    """Start the bundled fontconfig on settings of our own, so that a machine with no fonts draws the same picture."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    bundled = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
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
    """Whatever its settings, it also reads the system's sample files, and warns about those newer than itself."""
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
