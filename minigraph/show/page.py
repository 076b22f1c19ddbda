"""The page: one file, with the picture, the typeset steps, the inputs and the script."""

import re
from base64 import b64encode
from html import escape
from importlib.resources import files
from string import Template

import graphviz

from .markup import GRADIENT, VALUE, Pen
from .notation import text
from .scenes import scenes
from .sections import Sections
from .sheet import Sheet

SCRIPTS = ("page_view.js", "page_steps.js")
NOTEBOOK = """<div class="minigraph">
<style>.minigraph iframe + img {{ display: none; }}</style>
<iframe sandbox="allow-scripts" title="The graph, step by step" style="width:100%;height:{height}px;border:1px solid \
#dde1e7;border-radius:8px;box-sizing:border-box" srcdoc="{page}"></iframe><img alt="The graph" src="{image}">
</div>"""


def page(sheet: Sheet, graph: graphviz.Digraph) -> str:
    chain = sheet.diagram.chain
    whole = Sheet(sheet.diagram, Pen(sheet.pen.blanks))
    return Template(_asset("page.html")).substitute(
        title=escape(text.name(chain.outline.root.symbol.name)),
        style=Template(_asset("page.css")).substitute(value=VALUE, gradient=GRADIENT),
        script="\n".join([*map(_asset, SCRIPTS), "start();"]),
        picture=whole.svg(sheet.rewritten(graph, whole.graph())),
        steps="\n".join(map(Sections(sheet.pen.blanks, None), scenes(chain, sheet.pen.blanks))),
        panel="",
    )


def in_notebook(html: str, svg: str) -> str:
    """A frame keeps the page's keys and styles to itself. Viewers that strip frames, as GitHub does, show the image."""
    width, height = map(float, re.findall(r'viewBox="\S+ \S+ (\S+) (\S+)"', svg)[0])
    image = "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
    return NOTEBOOK.format(height=round(min(760, 400 + height * min(1, 900 / width))), page=escape(html), image=image)


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")
