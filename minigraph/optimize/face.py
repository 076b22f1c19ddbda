"""The cost on a face of the feasible region, where some bounds and constraints hold exactly.

Those fix some variables and make others depend on the rest, which are free. In the free ones there is no constraint
left but walls, so the same methods and the same verdict serve.
"""

from typing import Any

import numpy as np

from .. import transforms
from ..core import Array
from .constraints import Constraints
from .curvature import EPS
from .objective import MAX_DENSE, Objective
from .steps import Point

NEWTON_STEPS = 30


class Face(Objective):
    """The `whole` objective near x, with the `fixed` variables and the `held` rows at their limits."""

    def __init__(self, whole: Objective, limits: Constraints, x: Array, fixed: Array, held: Array) -> None:
        self.whole, self.limits, self.fixed, self.held = whole, limits, fixed, held
        self.anchor = x  # where the search for the dependent variables starts
        self.rows, self.dependent = independent(limits.normals(x) * whole.scale(x), held, ~fixed)
        self.free = np.setdiff1d(np.flatnonzero(~fixed), self.dependent)
        self.sign, self.evaluations = whole.sign, 0
        self.is_dense = whole.is_dense or len(self.free) <= MAX_DENSE
        self._begin_at(x[self.free], "the start")

    def label(self, position: int) -> str:
        return self.whole.label(self.free[position])

    # A face often starts where its variables are mere rounding errors, so both sizes come from the whole objective.
    def start_sizes(self) -> Array:
        return np.asarray(np.maximum(abs(self.start.x), self.whole.start_sizes()[self.free]))

    def scale(self, x: Array) -> Array:
        whole_x = self.anchor.copy()
        whole_x[self.free] = x
        return np.asarray(self.whole.scale(whole_x)[self.free])

    @property
    def held_names(self) -> list[str]:
        return list(dict.fromkeys(self.limits.names[k] for k in np.flatnonzero(self.held)))

    def lift(self, u: Array) -> Array | None:
        """Return the x whose free variables are u, or None if that breaks a bound or a constraint."""
        x, limits = self.anchor.copy(), self.limits
        x[self.free] = u
        if not limits.names:
            return x if np.all((limits.low <= x) & (x <= limits.high)) else None
        for _ in range(NEWTON_STEPS):
            values, normals = limits.values(x), limits.normals(x)
            rounding = 4 * EPS * (abs(normals) @ abs(x))
            # Stay inside by a few last bits, since f may have a wall of its own in the same place.
            gaps = (values - np.where(limits.is_equality, 0, 2 * rounding))[self.rows]
            if not np.any(abs(gaps) > rounding[self.rows] + 1e-300):
                break
            try:
                x[self.dependent] -= np.linalg.solve(normals[np.ix_(self.rows, self.dependent)], gaps)
            except np.linalg.LinAlgError:
                return None
        slack = np.where(self.held, 1e-10 * (abs(normals) @ self.whole.scale(x)), 0)
        is_met = np.all(values >= -slack) and np.all((values <= slack)[self.held])
        return x if is_met and np.all((limits.low <= x) & (x <= limits.high)) else None

    def tangent(self, x: Array, moves: Array) -> Array:
        """Return moves of the free variables, each a column, as moves of all of them."""
        full = np.zeros((len(x), *moves.shape[1:]))
        full[self.free] = moves
        if self.rows.size:
            normals = self.limits.normals(x)[self.rows]
            full[self.dependent] = -np.linalg.solve(normals[:, self.dependent], normals[:, self.free] @ moves)
        return full

    def multipliers(self, x: Array, gradient: Array) -> Array:
        """Return Lagrange's λ for each row, such that ∇f − Σ λ·∇row has no part in the dependent variables."""
        found = np.zeros(len(self.held))
        if self.rows.size:
            normals = self.limits.normals(x)[np.ix_(self.rows, self.dependent)]
            found[self.rows] = np.linalg.solve(normals.T, gradient[self.dependent])
        return found

    def _within(self, x: Array, gradient: Array) -> Array:
        """Return the gradient in the free variables."""
        if self.rows.size:
            gradient = gradient - self.multipliers(x, gradient)[self.rows] @ self.limits.normals(x)[self.rows]
        return gradient[self.free]

    def derivatives(self, what: str, u: Array, directions: Array | None, compiled_as: str | None = None) -> Any:
        """Return derivatives within the face. Where it curves, the second are those of the Lagrangian."""
        x = self.lift(u)
        if x is None:
            return (np.inf, np.full_like(u, np.nan)) if what == "gradient" else [np.nan]
        if what == "gradient":
            cost, gradient = self.whole.derivatives("gradient", x, None)
            return cost, self._within(x, gradient)
        moves = self.tangent(x, np.eye(len(u)) if directions is None else directions)
        [second] = self.whole.derivatives("product" if what == "product" else "along", x, moves)
        if self.rows.size:
            weights = self.multipliers(x, self.whole.derivatives("gradient", x, None)[1])
            bend = transforms.hessian(lambda x: weights @ self.limits.rows(x))(x) @ moves
            second = second - (bend if what == "product" else moves.T @ bend)
        return [self._within(x, second) if what == "product" else second]

    def whole_point(self, point: Point) -> Point:
        """Return a point of the face with all its variables, and the gradient in all of them."""
        x = self.lift(point.x)
        assert x is not None
        return self.whole.at(x)


def independent(normals: Array, held: Array, is_movable: Array) -> tuple[Array, Array]:
    """Return the held rows that do not follow from each other, and as many variables to solve them for."""
    from scipy.linalg import qr

    rows, columns = np.flatnonzero(held), np.flatnonzero(is_movable)
    block = normals[np.ix_(rows, columns)]
    if not block.any():
        return rows[:0], columns[:0]
    block = block / np.maximum(abs(normals[rows]).max(axis=1, keepdims=True), 1e-300)
    _, triangle, order = qr(block.T, mode="economic", pivoting=True)
    kept = order[: np.sum(abs(triangle.diagonal()) > 1e-9)]
    return rows[kept], columns[qr(block[kept], mode="r", pivoting=True)[1][: len(kept)]] if len(kept) else columns[:0]
