"""The cost as a function of one flat vector, and the test for a stationary point."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import transforms, tree
from ..layout import Array, joined, plain, starting_point
from ..stable.faults import NotFiniteWarning

NUDGE = 1e-5  # of the size of x


@dataclass(frozen=True)
class Point:
    x: Array
    cost: float
    gradient: Array

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.cost) and np.isfinite(self.gradient).all())

    @property
    def steepness(self) -> float:
        return float(abs(self.gradient).max())


class Objective:
    """`sign` times f, so that every method goes downhill."""

    def __init__(self, f: Callable[[Any], Any], x0: Any, sign: int) -> None:
        self.f, self.sign = f, sign
        self.layout = starting_point(x0, "x0")
        self._value_and_grad = transforms.value_and_grad(f)
        with warnings.catch_warnings(record=True, action="always", category=NotFiniteWarning) as caught:
            self.start = self._evaluated(self.layout.vector)
        if not self.start.is_finite:
            cause = "".join(f" {warning.message}" for warning in caught if warning.category is NotFiniteWarning)
            raise ValueError(f"The function or its gradient is not finite at x0, so there is no way down.{cause}")

    def at(self, x: Array) -> Point:
        """A trial step may leave the domain, which is no fault of f's."""
        with warnings.catch_warnings(action="ignore", category=NotFiniteWarning):
            return self._evaluated(x)

    def hessian(self, x: Array) -> Array:
        with warnings.catch_warnings(action="ignore", category=NotFiniteWarning):
            return self.sign * transforms.hessian(lambda v: self.f(self.layout.nested(v)))(x)  # type: ignore[no-any-return]

    def scale(self, x: Array) -> Array:
        """The size of each entry. One that heads for zero takes the size of the start, up to 1."""
        return np.maximum(abs(x), min(abs(self.start.x).max() or abs(x).max() or 1, 1))  # type: ignore[no-any-return]

    def is_stationary(self, point: Point, tolerance: float) -> bool:
        """Whether moving x by `tolerance` of its size could account for each entry of the gradient.

        A small gradient alone says nothing: it is small wherever f is small, and all along a tail such as exp(−x).
        """
        rng, reach = np.random.default_rng(0), np.zeros_like(point.x)
        for _ in range(2):
            nudge = NUDGE * self.scale(point.x) * rng.uniform(-1, 1, point.x.size)
            ahead, behind = (abs(self.at(point.x + side * nudge).gradient - point.gradient) for side in (1, -1))
            reach = np.fmax(reach, np.minimum(ahead, behind))  # a kink or a wall shows on one side only
            if np.all(abs(point.gradient) <= reach * tolerance / NUDGE):
                return not point.steepness or self._turns_within(point, tolerance)
        return False

    def has_lost_its_gradient(self) -> bool:
        """Whether f runs steadily through x0, although its gradient is zero there and on both sides."""
        nudge = NUDGE * self.scale(self.start.x) * np.random.default_rng(0).uniform(-1, 1, self.layout.size)
        ahead, behind = (self.at(self.start.x + side * nudge) for side in (1, -1))
        rise, bend = ahead.cost - behind.cost, ahead.cost + behind.cost - 2 * self.start.cost
        return not (ahead.steepness or behind.steepness) and abs(rise) > 100 * abs(bend) + 1e-12 * abs(self.start.cost)

    def _turns_within(self, point: Point, tolerance: float) -> bool:
        """Along the floor of a narrow valley, the walls could account for any gradient. So look straight downhill."""
        scale = self.scale(point.x)
        downhill = -scale * (point.gradient / point.steepness)
        nudge = NUDGE * scale * (downhill / abs(downhill).max())
        change = self.at(point.x + nudge).gradient - point.gradient
        return not abs(point.gradient @ nudge) > point.x.size**0.5 * abs(change @ nudge) * tolerance / NUDGE

    def _evaluated(self, x: Array) -> Point:
        value, gradient = self._value_and_grad(self.layout.nested(x))
        cost = self.sign * plain(value).item()
        return Point(x, cost, self.sign * joined(tree.mapped(plain, gradient)))
