"""The parts that every method is made of. The estimators in `minigraph.models` are built from them too."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ..core import Array

MAX_TRIALS = 60
MAX_DOUBLINGS = 10


@dataclass(frozen=True, eq=False)
class Point:
    """The cost and its derivatives at x, which is flat."""

    x: Array
    cost: float
    gradient: Array
    hessian: Any = None  # if it came in the same pass

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.cost) and np.isfinite(self.gradient).all())

    @property
    def steepness(self) -> float:
        return float(abs(self.gradient).max(initial=0))


P = TypeVar("P", bound=Point)


def random_moves(scale: Array) -> Array:
    """Return a few moves at the size of x, as rows, and their opposites. Each pair crosses any kink through x."""
    moves = scale * np.random.default_rng(0).uniform(-1, 1, (3, len(scale)))
    return np.vstack([moves, -moves])


def line_search(
    at: Callable[[Array], P], point: Point, move: Array, rounding: float, extend: bool = False
) -> tuple[P, float] | None:
    """Return a point along `move` that is lower by enough, and the share of the move that reaches it.

    None if there is none.

    `rounding` is a change in the cost too small to trust. With `extend`, the move grows while the slope stays steep.
    """
    slope, step_length = float(point.gradient @ move), 1.0
    if not -np.inf < slope < 0:
        return None
    for _ in range(MAX_TRIALS):
        x = point.x + step_length * move
        if np.array_equal(x, point.x):
            break
        trial = at(x)
        rise = trial.cost - point.cost
        if trial.cost == -np.inf:
            return trial, step_length
        if not trial.is_finite:
            step_length /= 4
            continue
        # Near a minimum the fall is lost in the rounding of the cost, and only the slope can tell that a step is good.
        is_unseen = abs(rise) <= rounding and slope < trial.gradient @ move <= -0.8 * slope
        if rise <= 1e-4 * step_length * slope or is_unseen:
            return _extend_move(at, point, move, trial) if extend and step_length == 1 else (trial, step_length)
        lowest_of_parabola = step_length * slope / (2 * (step_length * slope - rise))
        step_length *= min(max(lowest_of_parabola, 0.1), 0.5)
    return None


def _extend_move(at: Callable[[Array], P], point: Point, move: Array, reached: P) -> tuple[P, float]:
    step_length = 1.0
    for _ in range(MAX_DOUBLINGS):
        if reached.gradient @ move > 0.9 * (point.gradient @ move):
            break
        trial = at(point.x + 2 * step_length * move)
        if not (trial.is_finite and trial.cost <= reached.cost):
            break
        reached, step_length = trial, 2 * step_length
    return reached, step_length


class Secants:
    """The curvature that the last moves met, as a guess at Newton's step.

    With a `memory` of several moves this is L-BFGS. With none it is descent with Barzilai and Borwein's short step.
    That can crawl along a curved valley, so `alternate` takes turns with their long one.
    """

    def __init__(self, memory: int, alternate: bool = False) -> None:
        self.step, self._alternates, self._is_long = 1.0, alternate, False
        self._pairs = deque[tuple[Array, Array]](maxlen=memory)

    def learn(self, moved: Array, change: Array) -> bool:
        """Take in a move and the change in the gradient over it. False if the cost did not curve upward there."""
        step = unit(change) @ moved / length(change) if change.any() else 0
        if not 0 < step < np.inf:
            self._pairs.clear()
            return False
        self.step, size = step, length(moved)
        self._is_long = self._alternates and not self._is_long
        if self._is_long:
            self.step = size / (unit(moved) @ change)
        self._pairs.append((moved / size, change / size))
        return True

    def move(self, gradient: Array) -> Array:
        if not self._pairs:
            return -self.step * gradient
        from scipy.optimize import LbfgsInvHessProduct

        moves, changes = map(np.array, zip(*self._pairs, strict=True))
        return np.asarray(LbfgsInvHessProduct(moves, self.step * changes).matvec(-self.step * gradient))


def length(v: Array) -> float:
    """Return the Euclidean norm, which does not overflow or underflow on the way."""
    largest = float(abs(v).max(initial=0))
    return largest * float(np.linalg.norm(v / largest)) if 0 < largest < np.inf else largest


def unit(v: Array) -> Array:
    return v / length(v)
