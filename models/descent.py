"""Newton's method, L-BFGS and gradient descent: one line search, and one test of convergence."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import LbfgsInvHessProduct

from .conditioning import MOST_INFLATION, inverse_root
from .costs import Objective, Point, squared_error
from .partitions import Array

Progress = Callable[[int, float], object]

AIM, CONVERGED = 1e-9, 1e-7  # the relative error of the fitted scores
ROUND = 100  # first-order steps between two looks at the Hessian
LEAST_DAMPING = 1e-60
PATIENCE = 10  # rounds without progress


class Descent:
    """A fit in progress. If the Hessian of `start` is sparse, it is a diagonal stand-in and no other is formed."""

    def __init__(self, objective: Objective, start: Point, solver: str, max_iter: int, progress: Progress | None):
        self.objective, self.point, self.solver = objective, start, solver
        self.max_iter, self.progress = max_iter, progress
        self.costs, self.unit = [objective.data.in_units_of_y(start.cost)], max(start.cost, 1e-300)
        self.metric = start.hessian  # the first Hessian measures a step by how far the scores move
        self.is_dense = not sparse.issparse(start.hessian)
        self.is_curved = self.is_dense and objective.loss is not squared_error
        self.diagonal = sparse.diags_array(start.hessian.diagonal() ** -0.5)
        self.root = inverse_root(start.hessian)[0] if self.is_dense else self.diagonal

    @property
    def step(self) -> Array:
        """Newton's step."""
        return np.asarray(-self.root @ (self.root.T @ self.point.gradient))

    @property
    def gain(self) -> float:
        """Twice the share of the first cost that Newton's step would save."""
        return float(-self.step @ self.point.gradient) / self.unit

    @property
    def error(self) -> float:
        return float(np.sqrt(max(self.gain, self._length(self.step) / max(1, self._length(self.point.theta)), 0)))

    @property
    def flattening(self) -> float:
        """The most that the curvature has fallen in any direction, as a ratio."""
        return float(np.linalg.eigvalsh(self.root.T @ self.metric @ self.root)[-1])

    def run(self, least_gain: float = 0, damping: float = LEAST_DAMPING) -> None:
        """Descend until the fit has converged, has next to nothing to gain, or is stuck.

        `damping` is the share of the first Hessian that is added to each, for directions whose curvature underflows.
        """
        cost, gain, idle = np.inf, np.inf, 0
        if len(self.costs) > 1:
            self._look(damping)
        while self.error > AIM and self.gain > least_gain and len(self.costs) <= self.max_iter and idle < PATIENCE:
            if damping * self._length(self.step) > self.gain / 2:  # the damping is what holds the step back
                damping = max(damping / 100, LEAST_DAMPING)
            if self.solver in ("gd", "lbfgs"):
                self._first_order_round()
            else:
                self._move(self.step, self.is_curved)
            if self.is_curved:
                self._look(damping)
            idle += 1
            if self.point.cost < cost - 1e-11 * self.unit or self.gain < 0.9 * gain:
                cost, gain, idle = self.point.cost, self.gain, 0

    def _length(self, step: Array) -> float:
        """The squared change in the scores, relative to the first cost."""
        return float(step @ self.metric @ step) / self.unit

    def _look(self, damping: float) -> None:
        """Take in the Hessian here. If it is losing digits, measure it again in a basis where it keeps them."""
        point = self.point if self.point.hessian is not None else self.objective.at(self.point.theta, curvature=True)
        change, inflation = inverse_root(self.objective.shared(point.hessian + damping * self.metric))
        if inflation > MOST_INFLATION:
            self.objective, full = self.objective.rebased(change), self.objective.for_each_output(change)
            self.metric = full.T @ self.metric @ full
            point = self.objective.at(np.linalg.solve(full, point.theta), curvature=True)
        self.point, self.root = point, inverse_root(point.hessian + damping * self.metric)[0]

    def _first_order_round(self) -> None:
        """The first round scales each term alone. If that is not enough, the Hessian sets the scales."""
        scale = self.diagonal if len(self.costs) == 1 else self.root
        slope, length = scale.T @ self.point.gradient, 1.0
        pairs = deque[tuple[Array, Array]](maxlen=10)
        for _ in range(min(ROUND, self.max_iter + 1 - len(self.costs))):
            direction = -length * slope
            if pairs and self.solver == "lbfgs":
                moves, changes = map(np.array, zip(*pairs, strict=True))
                direction = LbfgsInvHessProduct(moves, length * changes) @ direction
            moved = self._move(scale @ direction, curvature=False) * direction
            change, slope = (new := scale.T @ self.point.gradient) - slope, new
            if moved @ change <= 0 or slope @ slope <= (AIM / 1000) ** 2 * self.unit:
                break
            length = (moved @ change) / (change @ change)  # Barzilai and Borwein's step
            pairs.append((moved, change))

    def _move(self, direction: Array, curvature: bool) -> float:
        """Go as much of the way along `direction` as lowers the cost, and return that share."""
        here, share = self.point, 1.0
        slope: Any = direction @ here.gradient
        for _ in range(30):
            there = self.objective.at(here.theta + share * direction, curvature)
            rise = there.cost - here.cost
            # Near the minimum the fall in cost is lost in rounding, but the slope still shows an overshoot.
            if rise < 1e-4 * share * slope or (rise <= 1e-13 * self.unit and direction @ there.gradient <= -slope / 2):
                self.point = there
                self.costs.append(self.objective.data.in_units_of_y(there.cost))
                if self.progress:
                    self.progress(len(self.costs) - 1, self.costs[-1])
                return share
            share /= 4
        return 0.0
