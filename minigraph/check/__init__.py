"""The gradient checker and its diagnoses."""

import functools
import warnings
from typing import Any

import numpy as np

from .. import ops, transforms
from . import search
from .problem import Function, Problem, random_weights
from .report import Report

__all__ = ["Report", "gradcheck"]


def gradcheck(f: Function, x: Any, grad: Any = None, *, order: int = 1) -> Report:
    """Check a gradient against the slopes of f, as measured near x. There is no step or tolerance to choose.

    x:     a number, an array, or a dict or list of them. A tuple holds the arguments of an f that takes several.
    grad:  a function with f's arguments, or its result. It is nested as x is, and for an f that returns an array
           it is the Jacobian, of shape f.shape + x.shape. Left out, minigraph's own backprop is checked.
    order: 2 goes on to check backprop's second derivatives.
    """
    if order not in (1, 2):
        raise ValueError(f"order is 1 or 2, not {order!r}.")
    if order == 2 and grad is not None:
        raise ValueError("order=2 checks backprop. For a Hessian of your own, call gradcheck(gradient, x, hessian).")
    report = checked(f, x, grad, "f")
    if order == 2 and report:
        return checked(_gradient_of(report.problem), x, None, "∇f", subject="Backprop's Hessian")
    return report


def checked(f: Function, x: Any, grad: Any, name: str, subject: str = "") -> Report:
    """The check of first derivatives, in a report that calls the function `name` and the derivatives `subject`."""
    # Most steps are far from where f was meant to run, so its warnings there say nothing.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        problem = Problem(f, x, grad, name)
        return Report(problem, search.probes(problem), subject or ("Backprop" if grad is None else "The claim"))


def _gradient_of(problem: Problem) -> Function:
    """The gradient of f, or of a random mix of its outputs, as a function with f's arguments."""
    weights = random_weights(len(problem.value), seed=3) if len(problem.value) > 1 else 1
    gradient = transforms.grad(lambda arguments: ops.sum(weights * problem.on_nodes(arguments)))
    return functools.wraps(problem.f)(lambda *args, **named: gradient(named or (args if problem.names else args[0])))
