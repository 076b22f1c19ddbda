"""Watches a run: keeps its path, and ends it when it has arrived or never will."""

from collections import deque

import numpy as np

from ..layout import Array
from .objective import Objective, Point

TIGHT, LOOSE = 1e-11, 1e-8  # stationary enough to stop, and stationary enough to say so once the run has ended
RISES = 10  # in a row, with ever longer moves, make a divergence
PATIENCE = 200  # iterations with no new low in the cost or in the gradient
HUGE, FADED = 1e100, 1e-150
MAX_PATH_ENTRIES = 2**25


class Stop(Exception):
    """The run is over, for the reason given."""


class Watch:
    def __init__(self, objective: Objective, method: str, step: float | None, max_iter: int) -> None:
        self.objective, self.method, self.step, self.max_iter = objective, method, step, max_iter
        self.recent = deque([objective.start], maxlen=3)
        self.costs = [objective.start.cost]
        self.converged = False
        self._path, self._stride = [objective.start.x], 1
        self._rises = self._idle = 0
        self._lowest, self._flattest = objective.start.cost, objective.start.steepness

    @property
    def point(self) -> Point:
        return self.recent[-1]

    @property
    def iterations(self) -> int:
        return len(self.costs) - 1

    @property
    def path(self) -> list[Array]:
        return self._path + [self.point.x] * (self._path[-1] is not self.point.x)

    def begin(self) -> None:
        if not self.point.steepness:
            if self.objective.has_lost_its_gradient():
                raise ValueError(
                    "The function changes near x0, but its gradient is zero. "
                    "A gradient is lost through detach(), .value and .item(), so compute on the argument itself."
                )
            self.converged = True
            raise Stop("The gradient is zero at x0, which may be a minimum, a maximum or a saddle.")
        self._check_budget()

    def visit(self, point: Point) -> None:
        if not point.is_finite or abs(point.x).max() > HUGE * max(1, abs(self.objective.start.x).max()):
            raise self._escape(point)
        self._record(point)
        if self._is_settling():
            self._stop_if_stationary(TIGHT)
        if point.steepness < FADED * min(1, self.objective.start.steepness):
            raise Stop("The function levels off without turning: it has no optimum in this direction.")
        if self.step:
            self._check_fixed_step()
        if self._idle >= PATIENCE:
            self.stuck()
        self._check_budget()

    def stuck(self) -> None:
        self._stop_if_stationary(LOOSE)
        slope = f"although the gradient is {self.point.steepness:.3g}"
        raise Stop(f"No step makes progress, {slope}. The point may be on a kink or at the edge of the domain.")

    def _record(self, point: Point) -> None:
        self.recent.append(point)
        self.costs.append(point.cost)
        self._idle = 0 if point.cost < self._lowest or point.steepness < self._flattest else self._idle + 1
        self._lowest, self._flattest = min(self._lowest, point.cost), min(self._flattest, point.steepness)
        if not self.iterations % self._stride:
            self._path.append(point.x)
        if len(self._path) > max(4, MAX_PATH_ENTRIES // point.x.size):
            self._path, self._stride = self._path[::2], 2 * self._stride

    def _is_settling(self) -> bool:
        """Whether the test for a stationary point is worth its evaluations."""
        before, point = self.recent[-2], self.point
        barely_moved = np.all(abs(point.x - before.x) <= 100 * TIGHT * self.objective.scale(point.x))
        return bool(barely_moved or point.steepness <= 1e-4 * before.steepness)

    def _stop_if_stationary(self, tolerance: float) -> None:
        if self.objective.is_stationary(self.point, tolerance):
            self.converged = True
            count = f"{self.iterations:,} iteration{'s' * (self.iterations != 1)}"
            raise Stop(f"Reached a stationary point in {count}: the gradient is {self.point.steepness:.1g}.")

    def _check_budget(self) -> None:
        if self.iterations >= self.max_iter:
            self._stop_if_stationary(LOOSE)
            rival = "newton" if self.method == "lbfgs" else "lbfgs"
            advice = "Raise max_iter, or " + (f"change step={self.step:g}." if self.step else f'try method="{rival}".')
            raise Stop(f"Stopped at max_iter={self.max_iter} with a gradient of {self.point.steepness:.3g}. {advice}")

    def _check_fixed_step(self) -> None:
        if len(self.recent) < 3:
            return
        first, second, third = (point.x for point in self.recent)
        earlier, last, across = (abs(move).max() for move in (second - first, third - second, third - first))
        rose = self.costs[-1] > self.costs[-2] > self.costs[0] and last > 1.001 * earlier
        self._rises = self._rises + 1 if rose else 0
        if self._rises >= RISES:
            raise self._too_large("diverges")
        # A zigzag of plain descent may be dying away slowly. A normalized one never does.
        closed = across <= (1e-3 if self.method == "normalized" else 1e-6) * last
        if closed or self._idle >= PATIENCE or (self.iterations >= self.max_iter and across < 0.01 * last):
            self._stop_if_stationary(LOOSE)
            if not last:
                raise Stop(f"step={self.step:g} is too small to move x. Raise it, or leave it out for a line search.")
            if across > 0.1 * last:
                raise self._too_large("oscillates without settling")
            if self.method != "normalized":
                raise self._too_large("is hopping between two points")
            raise Stop(
                f"The run is hopping between two points: a normalized step is always step={self.step:g} long, so it "
                "cannot settle. Go on from here with a smaller step, or leave it out for a line search."
            )

    def _too_large(self, symptom: str) -> Stop:
        return Stop(f"The run {symptom}: step={self.step:g} is too large. Lower it, or leave it out for a line search.")

    def _escape(self, point: Point) -> Stop:
        if not self.step or point.cost < self.point.cost < self.costs[0]:
            setting = f" at step={self.step:g}" if self.step else ""
            bound = "below" if self.objective.sign > 0 else "above"
            return Stop(f"The run diverges{setting}: the function seems unbounded {bound}.")
        return self._too_large("diverges" if np.isinf(point.cost) or point.is_finite else "left the function's domain")
