"""`minimize` and `maximize`, on the engine's gradients."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from .methods import METHODS
from .objective import Objective, Point
from .progress import progress_bar
from .watch import Stop, Watch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["ConvergenceWarning", "Result", "maximize", "minimize"]

MAX_ITER = 50_000


class ConvergenceWarning(RuntimeWarning):
    """A run ended short of a stationary point."""


class Result:
    """How a run went.

    x, fun:    the last point, nested as x0 is, and f there.
    path:      the points, x0 first. Past 256 MB, it keeps an even sample of them.
    costs:     f at x0 and after each of the `iterations`.
    converged: whether x is a stationary point.
    message:   why the run ended.
    """

    def __init__(self, watch: Watch, message: str) -> None:
        self.objective, self.method, self.step = watch.objective, watch.method, watch.step
        self.converged, self.message, self.iterations = watch.converged, message, watch.iterations
        self.costs = self.objective.sign * np.array(watch.costs)
        self.fun = float(self.costs[-1])
        self.vectors = np.array(watch.path)
        layout = self.objective.layout
        self.x = layout.nested(self.vectors[-1].copy())
        is_array = isinstance(layout.nesting, np.ndarray)
        self.path = self.vectors.reshape(-1, *np.shape(self.x)) if is_array else list(map(layout.nested, self.vectors))

    def plot(self, *rivals: "Result") -> "Figure":
        """Draw the cost by iteration and, for two variables, the path over contours. Other runs join the picture."""
        from .plot import runs

        return runs([self, *rivals])

    def __repr__(self) -> str:
        return f"{self.message}\n  x = {self.x}\n  fun = {self.fun:.10g}"


def minimize(
    f: Callable[[Any], Any], x0: Any, method: str = "gd", step: float | None = None, max_iter: int = MAX_ITER
) -> Result:
    """Go downhill from x0, which is a number, an array, or a dict or list of them.

    method: "gd" (x ← x − h·∇f), "normalized" (x ← x − h·∇f/|∇f|), "newton" (x ← x − h·H⁻¹∇f) or "lbfgs".
    step:   a fixed h. Left out, a line search chooses each one.
    """
    return _run(f, x0, 1, method, step, max_iter)


def maximize(
    f: Callable[[Any], Any], x0: Any, method: str = "gd", step: float | None = None, max_iter: int = MAX_ITER
) -> Result:
    """Go uphill from x0. The options are those of `minimize`."""
    return _run(f, x0, -1, method, step, max_iter)


def _run(f: Callable[[Any], Any], x0: Any, sign: int, method: str, step: float | None, max_iter: int) -> Result:
    if method not in METHODS:
        raise ValueError(f"method is one of {', '.join(map(repr, METHODS))}, not {method!r}.")
    if step is not None and not (isinstance(step, Real) and 0 < step < math.inf):
        raise ValueError(f"step must be a positive number, or None for a line search, not {step!r}.")
    if not isinstance(max_iter, Integral) or max_iter < 0:
        raise ValueError(f"max_iter must be a whole number from 0 up, not {max_iter!r}.")
    watch = Watch(Objective(f, x0, sign), method, step, max_iter)
    with np.errstate(all="ignore"), progress_bar(method, max_iter) as advance:

        def visit(point: Point) -> None:
            advance(sign * point.cost)
            watch.visit(point)

        try:
            watch.begin()
            METHODS[method](watch.objective, step, visit)
            watch.stuck()
        except Stop as stop:
            result = Result(watch, str(stop))
    if not result.converged:
        warnings.warn(result.message, ConvergenceWarning, stacklevel=3)
    return result
