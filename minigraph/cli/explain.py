"""`minigraph explain`: the derivation and the picture of a typed formula."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import minigraph as mg

from .formula import FormulaArgument, ValuesArgument, read_program

STILLS = (".svg", ".png", ".pdf", ".dot")


class Detail(StrEnum):
    named = "named"
    ops = "ops"


def explain(
    formula: FormulaArgument,
    values: ValuesArgument = None,
    wrt: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The inputs to differentiate by, as in w,b. The others are data."),
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX in place of text.")] = False,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Save the picture (.svg .png .pdf .dot .html) or the derivation (.tex).",
        ),
    ] = None,
    detail: Annotated[Detail, typer.Option(help="Give a box to each named step, or to every op.")] = Detail.named,
    blanks: Annotated[bool, typer.Option("--blanks", help="Make a worksheet: leave the answers out.")] = False,
    steps: Annotated[
        bool, typer.Option("--steps", help="Save a picture for each step: -o g.png gives g-01.png, g-02.png and so on.")
    ] = False,
) -> None:
    """Derive a formula's gradient step by step, and draw its graph."""
    program = read_program(formula, values or [])
    from ..show.picture import SUFFIXES  # it loads SymPy, which a slip in the formula need not wait for

    for path in output or []:
        if path.suffix.lower() not in (*SUFFIXES, ".tex"):
            raise ValueError(f"Cannot tell the format of {str(path)!r}. End it in one of {', '.join(SUFFIXES)}, .tex.")
    if steps and not any(path.suffix.lower() in STILLS for path in output or []):
        raise ValueError(f"--steps needs a picture to save, as in -o slide.png. End it in one of {', '.join(STILLS)}.")
    variables = [name for names in wrt for name in names.replace(",", " ").split()] if wrt else None
    result = program.build(wrt=variables)[program.result]
    if result.size != 1:
        raise ValueError(
            f"{program.result} has shape {result.shape}, but the last step must give one number. "
            "Use sum(...) or mean(...), or write w@x for a dot product."
        )
    derivation = mg.explain(result, blanks=blanks)
    picture = mg.draw(result, detail.value, blanks=blanks)
    for path in output or []:
        if path.suffix.lower() == ".tex":
            path.write_text(derivation.latex(document=True), "utf-8")
        elif steps and path.suffix.lower() in STILLS:
            stills = picture.steps()
            for k, still in enumerate(stills, 1):
                still.save(path.with_stem(f"{path.stem}-{k:0{max(2, len(str(len(stills))))}}"))
        else:
            picture.save(path)
    print(derivation.latex() if latex else derivation)
