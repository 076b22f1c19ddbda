"""Where the curvature cannot tell, look at the cost itself: walk along a line until it is seen to change."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..core import Array
from .objective import Objective
from .steps import Point

RUNG, FARTHEST = 8, 1e3  # a walk lengthens by this factor, up to so many times the size of x
BISECTIONS = 48
BESIDE = 1e-11  # of the size of x: how near a kink must be for x to count as on it


class Side(NamedTuple):
    """What a walk met."""

    change: int | None  # 1 for a rise, −1 for a fall, 0 for neither, and None for the edge of the domain
    distance: float
    point: Point


def walk_along(objective: Objective, point: Point, direction: Array, first: float, rounding: float) -> Side:
    """Walk outward from the distance `first`, and return what was met. If the cost falls, the walk follows it down."""
    for distance in _rungs(point, direction, first):
        trial = objective.at(point.x + distance * direction)
        if not trial.is_finite:
            return Side(1 if trial.cost == np.inf else None, distance, trial)
        change = abs(trial.cost - point.cost)
        if distance < 0.01 and change > 100 * distance * abs(trial.gradient @ direction):
            rounding = max(rounding, 8 * change)  # so near, a change that no slope accounts for is rounding too
        elif _differs(objective, point, trial, max(1, distance) * rounding):  # terms that cancel grow with x
            break
    else:
        return Side(0, distance, trial)
    while trial.cost < point.cost and distance < FARTHEST:
        further = objective.at(point.x + RUNG * distance * direction)
        if not (further.is_finite and further.cost < trial.cost):
            break
        trial, distance = further, RUNG * distance
    return Side(1 if trial.cost > point.cost else -1, distance, trial)


def _rungs(point: Point, direction: Array, first: float) -> list[float]:
    rungs = [first]
    while rungs[-1] < FARTHEST:
        rungs.append(max(RUNG * rungs[-1], 1e-15))
    # Far out along a tail, all that is not level lies in a sliver around zero.
    leader = np.argmax(abs(direction) / np.where(point.x, abs(point.x), np.inf))
    to_zero = -point.x[leader] / direction[leader] * (1 - 1e-9)
    return sorted([*rungs, to_zero]) if 0.5 < to_zero < 2 else rungs


def _differs(objective: Objective, point: Point, trial: Point, rounding: float) -> bool:
    change = abs(trial.cost - point.cost)
    return change > rounding and change > objective.rounding(trial)


def search_before_rise(objective: Objective, point: Point, wall: Point, rounding: float) -> tuple[Point | None, bool]:
    """Return a lower point between a level one and a higher one, if any, and whether the rise starts at a kink.

    Below a corner, as under a hinge, the cost is exactly level. Below a tail it only looks so. They differ in the
    distance over which the rise doubles, which shrinks to nothing at a corner and holds steady along a tail.
    """
    foot, lowest = _climb(objective, point, wall, rounding)
    if lowest.cost < point.cost and _differs(objective, point, lowest, rounding):
        return lowest, False
    rise = 1e6 * (foot.cost - point.cost)
    for _ in range(6):
        if wall.cost - point.cost < rise:
            wall = objective.at(point.x + RUNG * (wall.x - point.x))
    higher, _ = _climb(objective, point, wall, rise)
    low, high = ((trial.cost - point.cost) / abs(trial.gradient @ (wall.x - point.x)) for trial in (foot, higher))
    return None, bool(low < 0.01 and 20 * low < high < np.inf)


def _climb(objective: Objective, point: Point, wall: Point, rise: float) -> tuple[Point, Point]:
    """Return the point where the cost has first risen by so much, found by bisection, and the lowest that was met."""
    below = lowest = point
    for _ in range(BISECTIONS):
        middle = objective.at((below.x + wall.x) / 2)
        below, wall = (middle, wall) if middle.cost - point.cost <= rise else (below, middle)
        if middle.is_finite and middle.cost < lowest.cost:
            lowest = middle
    return wall, lowest


def downhill(point: Point, scale: Array) -> Array:
    """Return the steepest way down when each variable is measured by its size, at that size."""
    slopes = scale * point.gradient
    return np.asarray(-scale * slopes / (abs(slopes).max() or 1))


def meets_a_kink(objective: Objective, point: Point, way: Array) -> bool:
    """Return whether the slope turns by a jump, a short distance along `way`, which is at the size of x.

    Over a smooth stretch the slope changes in proportion to the distance. Over a kink, it changes as much in any.
    """

    def slope(distance: float) -> float:
        return float(objective.at(point.x + distance * way).gradient @ way)

    near, far = 0.0, next((distance for distance in (1e-12, 1e-8, 1e-4) if slope(distance) > 0), 0.0)
    while far - near > 1e-12:
        middle = (near + far) / 2
        near, far = (near, middle) if slope(middle) > 0 else (middle, far)
    jumps = np.array([slope(far + width) - slope(far - width) for width in (1e-11, 1e-10, 1e-9)] if far else [0])
    return bool(jumps.min() > 0.1 * jumps.max() and 1e-6 * jumps.min() > objective.rounding(point))


def slopes_past_kinks(objective: Objective, point: Point, moves: Iterable[Array]) -> list[float]:
    """Return the slope of f right beside the point, for each move along which the gradient jumps."""
    largest, jumps = 0.0, []
    for move in moves:
        beside = objective.at(point.x + BESIDE * move)
        weights = abs(move) * np.isfinite(point.gradient)  # an infinite slope, as of √x at 0, is no kink
        change = _gradient_change(point, beside, weights)
        if objective.is_beyond_a_wall(point, beside) or _is_negligible(objective, point, change):
            continue
        largest = max(largest, change)
        if _changes_at_once(objective, point, beside, weights):
            jumps.append((change, float(beside.gradient @ move)))
    # A last bit outside the flat of relu(x)², the gradient drops to 0 at once too, but by next to nothing.
    return [slope for change, slope in jumps if change > 0.01 * largest]


def _is_negligible(objective: Objective, point: Point, slope: float) -> bool:
    """Return whether a slope is lost in f's rounding, or tiny beside both f and all that the run has gained."""
    is_tiny = slope <= 1e-6 * (objective.start.cost - point.cost)
    return objective.hides(point, 1e-6 * slope if is_tiny else slope)


def _changes_at_once(objective: Objective, start: Point, end: Point, weights: Array) -> bool:
    """Return whether much of the gradient's change lies in a thousandth of the way. A smooth one is spread out."""
    whole = _gradient_change(start, end, weights)
    for _ in range(10):
        middle = objective.at((start.x + end.x) / 2)
        if _gradient_change(start, middle, weights) >= _gradient_change(middle, end, weights):
            end = middle
        else:
            start = middle
        if _gradient_change(start, end, weights) < 0.2 * whole:
            return False
    return True


def _gradient_change(start: Point, end: Point, weights: Array) -> float:
    return float(np.nan_to_num(abs(end.gradient - start.gradient), posinf=0) @ weights)
