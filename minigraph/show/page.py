"""The page: one file, with the picture, the typeset steps, the inputs and the script."""

import json
import re
from base64 import b64encode
from html import escape
from importlib.resources import files
from string import Template

import graphviz

from .markup import FAULT, GRADIENT, VALUE, Pen
from .notation import text
from .scenes import scenes
from .sections import Sections
from .sheet import Sheet
from .views import View, views

SCRIPTS = ("page_view.js", "page_steps.js", "page_calls.js")
NOTEBOOK = """<div class="minigraph">
<style>.minigraph iframe + img {{ display: none; }}</style>
<iframe sandbox="allow-scripts" title="The graph, step by step" style="width:100%;height:{height}px;border:1px solid \
#dde1e7;border-radius:8px;box-sizing:border-box" srcdoc="{page}"></iframe><img alt="The graph" src="{image}">
</div>"""


def page(sheet: Sheet, graph: graphviz.Digraph) -> str:
    shown, blanks = views(sheet.diagram), sheet.pen.blanks
    pictures = [_picture(sheet, graph, view) for view in shown]
    steps = ["\n".join(map(Sections(blanks, None), scenes(view.diagram.chain, blanks))) for view in shown]
    others = zip(pictures[1:], steps[1:], strict=True)
    links = json.dumps([{"title": view.title, "parent": view.parent, "opens": view.opens} for view in shown])
    return Template(_asset("page.html")).substitute(
        title=escape(text.name(sheet.diagram.chain.outline.root.symbol.name)),
        style=Template(_asset("page.css")).substitute(value=VALUE, gradient=GRADIENT, fault=FAULT),
        kind="",
        picture=pictures[0],
        steps=steps[0],
        views="\n".join(f"<template>{picture}{lines}</template>" for picture, lines in others),
        panel="",
        script="\n".join([f"const views = {links};".replace("<", r"\u003c"), *map(_asset, SCRIPTS)]),
    )


def _picture(sheet: Sheet, graph: graphviz.Digraph, view: View) -> str:
    own = Sheet(view.diagram, Pen(sheet.pen.blanks))
    return own.svg((sheet.rewritten if view.diagram is sheet.diagram else sheet.restyled)(graph, own.graph()))


def in_notebook(html: str, svg: str) -> str:
    """A frame keeps the page's keys and styles to itself. Viewers that strip frames, as GitHub does, show the image."""
    width, height = map(float, re.findall(r'viewBox="\S+ \S+ (\S+) (\S+)"', svg)[0])
    image = "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
    return NOTEBOOK.format(height=round(min(760, 400 + height * min(1, 900 / width))), page=escape(html), image=image)


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")
