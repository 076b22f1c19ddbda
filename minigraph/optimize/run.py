"""One run, from the start to its result."""

import math
from itertools import chain
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core import Array
from ..symbols import for_console
from .curvature import jiggle
from .messages import LOST, message
from .methods import METHODS, auto, lbfgs
from .objective import Objective
from .progress import progress_bar
from .steps import Point
from .verdict import Ending, Verdict, is_a_bound
from .watch import Watch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .face import Face

MAX_ITER = 50_000
MAX_NEWTON_SIZE = 5000  # past this, the Hessian alone takes 200 MB
MAX_ESCAPES = 50  # from saddles, plateaus and stalls


class Run(NamedTuple):
    """The bare record of a run, in flat vectors and with costs that fall."""

    objective: Objective
    method: str
    step: float | None
    path: list[Array]
    costs: list[float]
    point: Point
    ending: Ending
    variables: tuple[int, ...]
    message: str
    active: tuple[str, ...] = ()
    face: "Face | None" = None  # of the active constraints. The point's derivatives are then those within it


class Result:
    """How a run went.

    x, fun:    the last point, nested as x0 is, and f there.
    path:      the points, x0 first. Past 256 MB, it keeps an even sample of them.
    costs:     f at x0 and after each of the `iterations`.
    converged: whether x is a local minimum, or for `maximize` a local maximum.
    message:   why the run ended. `ending` says the same to a program.
    active:    the bounds and constraints that x lies on, by name.
    """

    def __init__(self, run: Run) -> None:
        self.objective, self.method, self.step = run.objective, run.method, run.step
        self.point, self.ending, self.variables = run.point, run.ending, run.variables
        self.converged, self.message = run.ending is Ending.MINIMUM, run.message
        self.active, self.face = run.active, run.face
        self.costs, self.iterations = self.objective.sign * np.array(run.costs), len(run.costs) - 1
        self.fun = float(self.costs[-1])
        self.vectors = np.array(run.path)
        layout = self.objective.layout
        self.x = layout.unflatten(self.vectors[-1].copy())
        is_array = isinstance(layout.nesting, np.ndarray)
        self.path = (
            self.vectors.reshape(-1, *np.shape(self.x)) if is_array else list(map(layout.unflatten, self.vectors))
        )

    def plot(self, *rivals: "Result") -> "Figure":
        """Draw the cost by iteration and, for two variables, the path over contours. Other runs join the picture."""
        from .plot import runs

        return runs([self, *rivals])

    def __repr__(self) -> str:
        return for_console(f"{self.message}\n  x = {self.x}\n  fun = {self.fun:.10g}")


def descend(objective: Objective, method: str = "auto", step: float | None = None, max_iter: int = MAX_ITER) -> Result:
    """Do what `minimize` does, on an `Objective` and with no warning."""
    return Result(run_from_start(objective, method, step, max_iter))


def run_from_start(objective: Objective, method: str, step: float | None, max_iter: int) -> Run:
    """Return the run of a method from the objective's start, until it arrives or cannot go on."""
    check_options(objective, method, step, max_iter)
    method = "gd" if method == "auto" and step else method
    objective.is_dense = objective.is_dense or method == "newton"
    start = objective.start
    with np.errstate(all="ignore"), progress_bar(method, max_iter) as advance:
        watch = Watch(objective, method, step, max_iter, advance)
        if (method == "auto" or not start.steepness) and objective.has_lost_its_gradient(start):
            what = "by more than its gradient says" if start.steepness else "but its gradient is zero"
            raise ValueError(f"The function changes near x0, {what}. {LOST}")
        verdict = watch.follow(METHODS[method](objective, start, step) if start.steepness else ())
        if method == "auto":  # the others are left as textbooks have them, so that their failures can be seen
            verdict = _go_on_from_lower_points(watch, verdict)
        verdict = _review(watch, verdict)
    ending, variables, _ = verdict
    return Run(
        objective, method, step, watch.path, watch.costs, watch.point, ending, variables, message(watch, verdict)
    )


def _go_on_from_lower_points(watch: Watch, verdict: Verdict) -> Verdict:
    """Go on for as long as the verdict, or any trial on the way, has found a lower point than the last."""
    objective = watch.objective
    for _ in range(MAX_ESCAPES):
        lower = verdict.lower or _lowest_trial(watch, verdict)
        if not lower:
            break
        verdict = watch.follow(chain([lower], auto(objective, lower, None)))
    if objective.is_dense and verdict.ending is Ending.KINK:
        verdict = watch.follow(lbfgs(objective, watch.point, None))  # it often gets along a kink
    return verdict


def _lowest_trial(watch: Watch, verdict: Verdict) -> Point | None:
    """Return the lowest point that was tried, if it is clearly below where the run has come to rest."""
    objective, point = watch.objective, watch.point
    fall = point.cost - objective.lowest.cost
    is_over = verdict.ending in (Ending.DIVERGED, Ending.MAX_ITER)
    if is_over or fall <= 1e-6 * max(abs(point.cost), 1e-6 * abs(objective.start.cost - point.cost)):
        return None
    lowest = objective.lowest
    # Being the lowest, it is the luckiest in its rounding too, so one measurement of that may miss it.
    beside = (objective.at(jiggle(lowest.x, seed, 1e-12)) for seed in range(6, 10))
    is_rounding = any(objective.hides(trial, fall) for trial in chain([lowest, point], beside))
    return None if is_rounding else lowest


def _review(watch: Watch, verdict: Verdict) -> Verdict:
    """Return the verdict, or another if a lost gradient, a kink or a slanted edge puts it in doubt."""
    objective, point = watch.objective, watch.point
    is_at_rest = verdict.ending in (Ending.MINIMUM, Ending.SADDLE, Ending.STALLED)
    if is_at_rest and objective.has_lost_its_gradient(point):
        return Verdict(Ending.LOST_GRADIENT)
    if is_at_rest and not verdict.lower and watch.judge.has_a_doubtful_kink(point):
        return Verdict(Ending.KINK)
    if verdict.ending is Ending.EDGE and not is_a_bound(objective, point, verdict.variables):
        return Verdict(Ending.EDGE)
    return verdict


def check_options(objective: Objective, method: str, step: float | None, max_iter: int) -> None:
    if method not in METHODS:
        raise ValueError(f"method is one of {', '.join(map(repr, METHODS))}, not {method!r}.")
    if step is not None and not (isinstance(step, Real) and 0 < step < math.inf):
        raise ValueError(f"step must be a positive number, or None for a line search, not {step!r}.")
    if not isinstance(max_iter, Integral) or max_iter < 0:
        raise ValueError(f"max_iter must be a whole number from 0 up, not {max_iter!r}.")
    if method == "lbfgs" and step:
        raise ValueError('method="lbfgs" chooses its own steps, so it takes no `step`.')
    if method == "newton" and objective.start.x.size > MAX_NEWTON_SIZE:
        raise ValueError(f'The Hessian in {objective.layout.size:,} variables is too large. Use method="auto".')
