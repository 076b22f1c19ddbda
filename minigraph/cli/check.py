"""`minigraph check`: a verdict on the derivative that you worked out for a typed formula."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ..check import Report, checked
from .formula import FormulaArgument, Program, ValuesArgument, evaluate, read_program
from .tokens import canonical

STATUS = {"fail": 1, "inconclusive": 3, "pass": 0}  # the gravest first
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def check(
    formula: FormulaArgument,
    values: ValuesArgument = None,
    claim: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help='An input or a step, and the slope of the result in it: "z: a*(1-a)". May be repeated.'
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help=f"Save the error against the step size ({' '.join(PLOT_SUFFIXES)}).")
    ] = None,
) -> None:
    """Check a derivative against the formula's measured slope. With no claim, check backprop.

    Exit status: 0 pass, 1 fail, 2 bad input, 3 inconclusive.
    """
    if plot and plot.suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"Cannot tell the format of {str(plot)!r}. End it in one of {', '.join(PLOT_SUFFIXES)}.")
    program = read_program(formula, values or [])
    if not program.values:
        raise ValueError('The formula has no input to differentiate by. Try "f = x^2" x=3.')
    claims = [_claim(text, program) for text in claim or []]
    reports = [_check_claim(program, *pair) for pair in claims] or [_check_backprop(program)]
    gravest = min(reports, key=lambda report: list(STATUS).index(report.verdict))
    if plot:
        gravest.plot().savefig(plot)
    headings = [f"∂{program.result}/∂{name}: " for name, _ in claims] if len(claims) > 1 else [""]
    for heading, report in zip(headings, reports, strict=True):
        print(f"{heading}{report}")
    raise typer.Exit(STATUS[gravest.verdict])


def _claim(text: str, program: Program) -> tuple[str, str]:
    """The name and the expression in `z: ...`, `dz = ...` or `dL/dz = ...`."""
    names = [*program.values, *list(program.steps)[:-1]]
    if not (parts := re.fullmatch(r"([^:=]+)[:=](.+)", text, re.DOTALL)):
        raise ValueError(f'A claim is a name and the slope in it, as in "{names[0]}: 2*{names[0]}", not {text!r:.60}.')
    head = canonical("".join(parts[1].split())).replace("∂", "d")
    spellings = {form: name for name in names for form in (f"d{name}", f"d{program.result}/d{name}")}
    if (name := head if head in names else spellings.get(head)) is None:
        raise ValueError(f"The claim is about {head!r:.60}, but {program.result} is made of {_listed(names)}.")
    return name, parts[2]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:20]) + ", ..." * (len(names) > 20)


def _check_claim(program: Program, name: str, expression: str) -> Report:
    value = program.build()[name].value
    # To vary a step, cut it from its formula and treat it as an input.
    cut = Program({step: parsed for step, parsed in program.steps.items() if step != name}, program.values)

    def result(**point: Any) -> Any:
        return cut.build(point, wrt=())[program.result]

    def slope(**point: Any) -> Any:
        claimed = evaluate(expression, cut.build(point, wrt=())).value
        return {name: claimed if claimed.shape else np.broadcast_to(claimed, value.shape)}

    return checked(result, {name: value}, slope, program.result)


def _check_backprop(program: Program) -> Report:
    return checked(lambda **point: program.build(point)[program.result], program.values, None, program.result)
