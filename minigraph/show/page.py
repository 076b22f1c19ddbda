"""The step-through page: one file, with the picture, the typeset steps and a short script."""

from importlib.resources import files
from string import Template

from .chain import Chain
from .diagram import identifiers
from .formula import Value
from .labels import GRADIENT, VALUE
from .lesson import Equation, Lesson, Line, Step
from .mathml import mathml
from .notation import text


def page(chain: Chain, svg: str) -> str:
    ids, steps = identifiers(chain.outline.boxes), Lesson(chain).steps
    inputs = [step for step in steps if step.phase == "Inputs"]
    sections = [_section(inputs, [ids[step.box] for step in inputs], [])] if inputs else []
    for step in steps[len(inputs) :]:
        ends = [(ids[other], ids[step.box]) for other in step.neighbours]
        edges = ["-".join(pair if step.phase == "Forward pass" else pair[::-1]) for pair in ends]
        sections.append(_section([step], [ids[step.box]], edges))
    parts = {name: (files(__package__) / f"page.{name}").read_text("utf-8") for name in ("html", "css", "js")}
    return Template(parts["html"]).substitute(
        title=mathml.prose(text.name(chain.outline.root.symbol.name)),
        style=Template(parts["css"]).substitute(value=VALUE, gradient=GRADIENT),
        script=parts["js"],
        picture=svg,
        steps="\n".join(sections),
    )


def _section(steps: list[Step], boxes: list[str], edges: list[str]) -> str:
    lines = "".join(_line(line) for step in steps for line in step.lines)
    data = f'data-phase="{steps[0].phase}" data-boxes="{" ".join(boxes)}" data-edges="{" ".join(edges)}"'
    return f"<section {data} hidden>{lines}</section>"


def _line(line: Line) -> str:
    if not isinstance(line, Equation):
        parts = (
            mathml.prose(x) if isinstance(x, str) else f'<math displaystyle="true">{mathml(x)}</math>' for x in line
        )
        return f'<p class="remark">{"".join(parts)}</p>'
    # Each side is an element of its own, so that a long equation wraps before an equals sign.
    sides = (
        f'<math displaystyle="true" class="{"number" * isinstance(side, Value)}">'
        f"{mathml.sign(' = ') * bool(i)}<mrow>{mathml(side)}</mrow></math>"
        for i, side in enumerate(line.sides)
    )
    return f'<p class="equation">{"".join(sides)}<small>{mathml.prose(line.aside)}</small></p>'
