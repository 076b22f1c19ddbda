"""Whether a point is a minimum and, if it is not, why a run cannot get on from there.

A small gradient says nothing: it is small wherever f is small, along a tail such as exp(−x), and on the floor of a
narrow valley. So Newton's step must be negligible, both in x and in f. Then, unless the curvature has stopped
changing, f itself must be seen to rise on both sides along the axes that curve least. Curvature says nothing
about the far side of a kink, so last of all the gradient must not jump.
"""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..core import Array
from .curvature import Curvature
from .objective import MAX_DENSE, Objective
from .steps import Point, length, line_search, random_moves
from .trust import leaving_the_domain, straight_slope, trust_region
from .walks import FARTHEST, RUNG, Side, downhill, meets_a_kink, search_before_rise, slopes_past_kinks, walk_along

TIGHT, LOOSE = 1e-11, 1e-8  # near enough to stop, and near enough to say so once the run has ended
BLURRED = 1e-4  # near enough, if what is left to gain is lost in the rounding of f
NEARLY_LEVEL = 1e-6  # of f
RESTARTS, RESTART_STEPS = 3, 12
EDGE_PATIENCE = 10  # iterations beside the edge of the domain, in case a minimum lies just inside


class Ending(Enum):
    MINIMUM = auto()
    SADDLE = auto()  # or a peak, or an inflection
    PLATEAU = auto()
    EDGE = auto()
    KINK = auto()
    STALLED = auto()
    DIVERGED = auto()
    BAD_STEP = auto()
    MAX_ITER = auto()
    LOST_GRADIENT = auto()


class Verdict(NamedTuple):
    ending: Ending
    variables: tuple[int, ...] = ()  # those that make up the level directions, the plateau or the edge
    lower: Point | None = None  # where a run could go on from


class _AxisWalks(NamedTuple):
    """The walks from a point, both ways along one axis."""

    axis: Array
    first: float  # the distance of each walk's first step
    is_level: bool
    sides: list[Side]
    involved: tuple[int, ...]  # the variables that change along it

    @property
    def changes(self) -> set[int | None]:
        return {side.change for side in self.sides}


class Judge:
    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.extent = objective.start_sizes()  # the largest that each variable has been
        self._earlier: tuple[Point, Curvature] | None = None
        self._edges = 0

    def if_near(self, point: Point, tolerance: float) -> Verdict | None:
        """Return the verdict, if Newton's step is within the tolerance."""
        curvature = self.objective.curvature(point)
        earlier, self._earlier = self._earlier, (point, curvature)
        if not self._is_near(point, tolerance):
            return None
        if earlier and _has_settled(*earlier, point, curvature) and not self._is_nearly_level(point):
            return Verdict(Ending.MINIMUM)
        is_sloping = straight_slope(self.objective, point) is not None
        verdict = self._edge_verdict(point, self._nudge(point)) if is_sloping else self._explore(point)
        if verdict and verdict.ending is Ending.EDGE:
            self._edges += 1
            return verdict if self._edges >= EDGE_PATIENCE else None
        return verdict

    def when_faded(self, point: Point) -> Verdict:
        """Return the verdict when the gradient is next to nothing. A step that is still long then leads down a tail."""
        step = self.objective.curvature(point).step
        if self._distance(point) <= LOOSE:
            return self._explore(point)
        return Verdict(Ending.PLATEAU, tuple(_involved_variables(step, 1 / self._scale(point))))

    def when_stuck(self, point: Point) -> Verdict:
        if meets_a_kink(self.objective, point, downhill(point, self._scale(point))):
            return Verdict(Ending.KINK)
        objective, curvature, distance = self.objective, self.objective.curvature(point), self._distance(point)
        rounding = objective.rounding(point)
        if distance <= LOOSE or (distance <= BLURRED and self._is_gain_lost_in_rounding(point)):
            return self._explore(point)
        if blocked := self._edge_verdict(point, self._nudge(point)):
            return blocked
        found = line_search(objective.at, point, curvature.step, rounding)
        if found and found[0].cost < point.cost - rounding:
            return Verdict(Ending.STALLED, lower=found[0])
        verdict = self._explore(point)
        if verdict.lower:
            return verdict if verdict.ending is Ending.PLATEAU else Verdict(Ending.STALLED, lower=verdict.lower)
        # Terms often cancel on the way to an edge, as Γ(y + 1/α)/Γ(1/α) does at α = 0, and rounding ends the run early.
        if blocked := self._edge_verdict(point, -BLURRED * self._scale(point) * np.sign(point.x)):
            return blocked
        return verdict if verdict.ending is Ending.PLATEAU else Verdict(Ending.STALLED)

    def has_a_doubtful_kink(self, point: Point) -> bool:
        """Return whether the point is on a kink past which f may fall, even if it rises along each axis."""
        slopes = slopes_past_kinks(self.objective, point, random_moves(self._scale(point)))
        if point.x.size == 1:  # its two sides are all that there is to see
            return any(slope < 0 for slope in slopes)
        return bool(slopes)

    def _is_near(self, point: Point, tolerance: float) -> bool:
        curvature, fall = self.objective.curvature(point), self.objective.start.cost - point.cost
        if self._distance(point) > tolerance or curvature.gain > tolerance * max(abs(point.cost), tolerance * fall):
            return False
        relative_steps = abs(
            curvature.step / point.x
        )  # a small variable that is not heading for zero needs its own digits
        return not (self.objective.is_dense and np.any((relative_steps > 1e3 * tolerance) & (relative_steps < 0.01)))

    def _is_gain_lost_in_rounding(self, point: Point) -> bool:
        """Return whether f cannot show what Newton's step gains."""
        objective, curvature = self.objective, self.objective.curvature(point)
        if curvature.gain <= objective.rounding(point):
            return True
        # Near 0, log(1 + x²) does not change at all, so no rounding is measured.
        return objective.at(point.x + curvature.step).cost == point.cost

    def _is_nearly_level(self, point: Point) -> bool:
        """Return whether some variable could double with hardly a change in f. Its slope may then be all rounding."""
        spread = np.linalg.norm(self.objective.curvature(point).root, axis=1) / self._scale(point)
        hardly = max(NEARLY_LEVEL * abs(point.cost), self.objective.rounding(point))
        return bool(hardly * spread.max(initial=0) ** 2 > 1)

    def _scale(self, point: Point) -> Array:
        """Return the size of each variable.

        One that heads for zero is measured against its past and its peers, up to 1.
        """
        units = self.objective.curvature(point).units
        peers = max(np.sqrt(abs(point.cost)), abs(units * point.x).max()) / units
        scale = np.maximum(abs(point.x), np.minimum(np.maximum(self.extent, peers), 1))
        return np.where(scale > 0, scale, 1)

    def _distance(self, point: Point) -> float:
        curvature = self.objective.curvature(point)
        return float(abs(curvature.step / self._scale(point)).max()) if curvature.is_complete else np.inf

    def _doubtful_axes(self, point: Point, rounding: float) -> Iterator[tuple[Array, float, bool]]:
        """Yield each doubtful axis at the size of x, the fraction at which f should change, and if it is level."""
        curvature, scale = self.objective.curvature(point), self._scale(point)
        beyond_newton = 32 * abs(curvature.step / scale).max()
        uphill = straight_slope(self.objective, point)
        for axis in [*([] if uphill is None else [uphill]), *curvature.level.T[:MAX_DENSE]]:
            yield axis / abs(axis / scale).max(), BLURRED, True
        for axis in [*curvature.falling.T[:1], *curvature.flattest(scale).T]:
            if 0 < (largest := abs(axis / scale).max()) < np.inf:
                yield (
                    axis / largest,
                    min(max(beyond_newton, largest * np.sqrt(200 * rounding)) or 1e-14, BLURRED),
                    False,
                )

    def _explore(self, point: Point) -> Verdict:
        """Return the verdict from walking both ways along each doubtful axis, until f is seen to change."""
        units, rounding = self.objective.curvature(point).units, self.objective.rounding(point)
        walls: list[bool] = []
        free: set[int] = set()
        plateau: set[int] = set()
        for axis, first, is_level in self._doubtful_axes(point, rounding):
            sides = [walk_along(self.objective, point, sign * axis, first, rounding) for sign in (1, -1)]
            involved = _involved_variables(axis, units if is_level else 1 / self._scale(point))
            line = _AxisWalks(axis, first, is_level, sides, tuple(involved))
            if verdict := self._no_minimum_along(line, point, rounding):
                return verdict
            changes = line.changes
            wall = next((side for side in sides if side.change == 1), None)
            if changes == {0, 1} and wall and wall.distance <= FARTHEST / RUNG**2:
                ditch, is_corner = search_before_rise(self.objective, point, wall.point, rounding)
                if ditch:
                    return Verdict(Ending.PLATEAU, line.involved, lower=ditch)
                plateau.update([] if is_corner else involved)
            elif 0 in changes and not is_level:  # a curvature that f does not bear out is only rounding
                plateau.update(involved)
            walls.append(wall is not None)
            may_curve_away = len(involved) > 1  # a straight walk soon leaves a line of minima such as a·b = 1
            if is_level and (changes != {1} or may_curve_away):
                free.update(involved)
        verdict = self._conclude(point, rounding, walls, free, plateau)
        if verdict.ending is Ending.MINIMUM and (lower := self._lower_off_the_axes(point, rounding)):
            return Verdict(Ending.SADDLE, lower=lower)
        return verdict

    def _lower_off_the_axes(self, point: Point, rounding: float) -> Point | None:
        """Return a lower point, if a short run from beside this one finds one.

        Where there is no curvature, f may rise along each axis and yet fall between them, as x⁴ + y⁴ − 3x²y² does.
        """
        objective, scale = self.objective, self._scale(point)
        level = objective.curvature(point).level
        if not level.size or not objective.is_dense:
            return None
        for weights in np.random.default_rng(0).standard_normal((RESTARTS, level.shape[1])):
            away = level / abs(level / scale[:, None]).max(axis=0) @ weights
            beside = objective.at(point.x + 0.01 * away / abs(away / scale).max())
            if not beside.is_finite or abs(beside.cost - point.cost) <= rounding:
                continue
            for trial in chain([beside], islice(trust_region(objective, beside), RESTART_STEPS)):
                if abs((trial.x - point.x) / scale).max() > 0.5:
                    break
                if trial.cost < point.cost - rounding and point.cost - trial.cost > objective.rounding(trial):
                    return trial
        return None

    def _no_minimum_along(self, line: _AxisWalks, point: Point, rounding: float) -> Verdict | None:
        """Return the verdict if f falls along the line, slopes without curving, or ends at the edge of its domain."""
        changes = line.changes
        if -1 in changes:
            lowest = min((side.point for side in line.sides if side.change == -1), key=lambda trial: trial.cost)
            if line.is_level and 0 in changes:
                return Verdict(Ending.PLATEAU, line.involved, lower=lowest)
            return Verdict(Ending.SADDLE, lower=lowest)
        if line.is_level and changes == {1} and (verdict := self._unexplained_slope(point, line.axis, rounding)):
            return verdict
        is_on_the_edge = any(side.change is None and side.distance == line.first for side in line.sides)
        if is_on_the_edge and (1 in changes or not line.is_level):
            return self._edge_verdict(point, self._nudge(point)) or Verdict(Ending.EDGE, line.involved)
        return None

    def _conclude(self, point: Point, rounding: float, walls: list[bool], free: set[int], plateau: set[int]) -> Verdict:
        """Return the verdict once no walk has found a lower point."""
        curvature = self.objective.curvature(point)
        if plateau or (walls and not any(walls)):
            return Verdict(Ending.PLATEAU, tuple(sorted(plateau or free)))
        if curvature.falling.size and abs(curvature.falling * curvature.units[:, None]).max(axis=0).min() < 1e3:
            # It clearly curves down, although f's rounding hides the way. Differences of the gradient may only seem to.
            return Verdict(Ending.SADDLE if curvature.is_exact else Ending.STALLED)
        if free and abs(self.objective.start.cost) < abs(point.cost) < 1e3 * rounding:
            return Verdict(Ending.DIVERGED)  # so far along a slope that f has no digits left
        return Verdict(Ending.MINIMUM, tuple(sorted(free)))

    def _unexplained_slope(self, point: Point, axis: Array, rounding: float) -> Verdict | None:
        """Return a verdict if f slopes along an axis that has no curvature, although it rises on both sides."""
        objective, slope = self.objective, axis @ point.gradient
        if slope and meets_a_kink(objective, point, -np.sign(slope) * axis):
            return Verdict(Ending.KINK)
        # Without the Hessian, the axis is too rough to tell.
        is_sloping = objective.is_dense and straight_slope(objective, point) is not None
        return Verdict(Ending.STALLED) if is_sloping and BLURRED * abs(slope) > rounding else None

    def _edge_verdict(self, point: Point, move: Array) -> Verdict | None:
        """Return the verdict EDGE if this move leaves the domain, and otherwise None."""
        if not self.objective.is_beyond_a_wall(point, self.objective.at(point.x + move)):
            return None
        blocked = leaving_the_domain(self.objective, point, move) if self.objective.is_dense else []
        return Verdict(Ending.EDGE, tuple(blocked))

    def _nudge(self, point: Point) -> Array:
        return np.asarray(-LOOSE * self._scale(point) * np.sign(point.gradient))


def is_a_bound(objective: Objective, point: Point, variables: tuple[int, ...]) -> bool:
    """Return whether the edge beside the point holds each of these variables, whatever the others do.

    A slanted edge, as in a + b ≤ 1, lets one go further if another gives way. So a run that meets it may not be done.
    """
    scale = objective.scale(point.x)
    for k in variables:
        across = 2 * BLURRED * scale * (np.arange(len(scale)) == k)
        beyond = [point.x + move for move in (across, -across) if _is_outside(objective, point, point.x + move)]
        for j in set(range(len(scale))) - {k}:
            aside = 0.01 * scale * (np.arange(len(scale)) == j)
            if not all(_is_outside(objective, point, x + move) for x in beyond for move in (aside, -aside)):
                return False
    return True


def _is_outside(objective: Objective, point: Point, x: Array) -> bool:
    return objective.is_beyond_a_wall(point, objective.at(x))


def _has_settled(before: Point, earlier: Curvature, point: Point, curvature: Curvature) -> bool:
    """Return whether H is positive, and held to 1% over a move far longer than the one left.

    Then a minimum lies within it.
    """
    size = len(point.x)
    if any(found.root.shape != (size, size) or found.falling.size for found in (earlier, curvature)):
        return False
    units = curvature.units[:, None]
    solved = np.linalg.solve(units * curvature.root, units * np.column_stack([earlier.root, point.x - before.x]))
    change, moved = solved[:, :-1] @ solved[:, :-1].T - np.eye(size), length(solved[:, -1])
    return bool(length(change) < 0.01 and moved > 32 * np.sqrt(2 * curvature.gain))


def _involved_variables(axis: Array, units: Array) -> list[int]:
    weights = abs(axis * units)
    return np.flatnonzero(weights > 1e-4 * weights.max()).tolist()
