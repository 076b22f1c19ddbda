"""Whether f falls from a face into the region. The moves that the active limits allow there make up a cone."""

import contextlib
from collections.abc import Iterator
from itertools import chain

import numpy as np

from ..core import Array
from .face import Face
from .objective import OUTSIDE_THE_DOMAIN
from .steps import Point, length, random_moves
from .walks import BESIDE, slopes_past_kinks, walk_along

MAX_RELEASED = 20  # limits that hold x with no force, off which a move is tried
MAX_PROBED = 1000  # bounds that meet at a kink, each of which costs a gradient


def lower_off_the_face(face: Face, point: Point) -> Point | None:
    """Return a lower point, found by walking off the face and into the region."""
    objective, limits, scale = face.whole, face.limits, face.whole.scale(point.x)
    for move in _ways_off(face, point, scale):
        is_fixed = face.fixed & (abs(move) <= 1e-9 * scale)
        normals = limits.normals(point.x)
        is_held = limits.is_equality | (face.held & (normals @ move <= 1e-9 * abs(normals) @ scale))
        if np.array_equal(is_fixed, face.fixed) and np.array_equal(is_held, face.held):
            continue
        with contextlib.suppress(*OUTSIDE_THE_DOMAIN):
            wider = Face(objective, limits, point.x, is_fixed, is_held)
            rounding, slope = objective.rounding(point), float(abs(wider.start.gradient @ move[wider.free]))
            first = min(1e-8, 1e3 * rounding / slope) if rounding and slope else 1e-8
            side = walk_along(wider, wider.start, move[wider.free], first, rounding)
            if side.change == -1:
                return wider.whole_point(side.point)
    return None


def may_fall_across_a_kink(face: Face, point: Point) -> bool:
    """Return whether f has a kink at the point, past which it may fall without leaving the region.

    A kink that only runs along the bounds, as that of |x| does for x ≥ 0, leaves f smooth inside. There the point is
    a minimum if each active limit holds it with some force.
    """
    if not (face.fixed.any() or face.held.any()):
        return False  # the run on the face has looked for kinks in all the variables
    objective = face.whole
    cone = _Cone(face, point.x, objective.scale(point.x))
    # Any move shows the kink of an abs or a max. That of an `if` may show only beside one of the bounds.
    needs_every_bound = len(cone.bounds) > MAX_RELEASED and objective.may_switch_at(point.x)
    most_bounds = len(cone.bounds) if needs_every_bound else MAX_RELEASED
    if not slopes_past_kinks(objective, point, _probes(face, point.x, cone, most_bounds)):
        return False
    just_inside = point.x.copy()
    just_inside[cone.bounds] += 1e-15 * cone.signs * cone.scale[cone.bounds]
    inside = objective.at(np.clip(just_inside, face.limits.low, face.limits.high))
    if len(cone.bounds) > MAX_PROBED or not inside.is_finite:
        return True
    if slopes_past_kinks(objective, inside, _probes(face, inside.x, cone, MAX_PROBED)):
        return True
    pull = cone.pull(inside)
    unopposed, forces = cone.project(pull)
    return bool(length(unopposed) > 1e-6 * length(pull) or np.any(forces <= 1e-6 * length(pull)))


def _probes(face: Face, x: Array, cone: "_Cone", most_bounds: int) -> Iterator[Array]:
    """Yield random moves, then one straight off each bound. A kink that cuts a corner has some of them on each side."""
    off_bounds = (cone.scale * cone.normal(k) for k in range(min(len(cone.bounds), most_bounds)))
    for move in chain(random_moves(cone.scale), off_bounds):
        yield np.clip(move, 0.5 * (face.limits.low - x) / BESIDE, 0.5 * (face.limits.high - x) / BESIDE)


def _ways_off(face: Face, point: Point, scale: Array) -> Iterator[Array]:
    """Yield the moves that the limits allow and that may lead lower, each at the size of x.

    The first is the steepest. The others leave the limits that hold x with no force, where only curvature can tell.
    """
    cone = _Cone(face, point.x, scale)
    pull = cone.pull(point)
    steepest, forces = cone.project(pull)
    targets = [steepest]
    is_slack = forces <= 1e-6 * length(pull)
    if is_slack.any():
        inward = [cone.normal(k) for k in np.flatnonzero(is_slack)[:MAX_RELEASED]]
        mixtures = np.random.default_rng(0).random((2 * len(inward), len(inward))) @ inward
        for target in (*inward, np.sum(inward, axis=0), *mixtures, *_falling_axes(face, point, cone, is_slack)):
            targets.append(cone.project(target, keep=~is_slack)[0])
    yield from (scale * move / abs(move).max() for move in targets if move.any())


def _falling_axes(face: Face, point: Point, cone: "_Cone", is_slack: Array) -> Iterator[Array]:
    """Yield, both ways, the axes along which f curves down once the slack limits are let go."""
    fixed, held = face.fixed.copy(), face.held.copy()
    fixed[cone.bounds[is_slack[: len(cone.bounds)]]] = False
    held[cone.rows[is_slack[len(cone.bounds) :]]] = False
    with contextlib.suppress(*OUTSIDE_THE_DOMAIN):
        wider = Face(face.whole, face.limits, point.x, fixed, held)
        for axis in wider.tangent(point.x, wider.curvature(wider.start).falling[:, :MAX_RELEASED]).T:
            yield from (axis / cone.scale, -axis / cone.scale)


class _Cone:
    """The moves from x that the active inequalities allow, in units of the `scale`. Bounds come before rows."""

    def __init__(self, face: Face, x: Array, scale: Array) -> None:
        limits, self.scale = face.limits, scale
        self.is_pinned = limits.low == limits.high
        self.bounds = np.flatnonzero(face.fixed & ~self.is_pinned)
        self.signs = np.where(x == limits.low, 1.0, -1.0)[self.bounds]
        self.rows = np.flatnonzero(face.held & ~limits.is_equality)
        normals = limits.normals(x) * scale * ~self.is_pinned
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        self.inequalities, self.equalities = normals[self.rows], normals[limits.is_equality]

    def pull(self, point: Point) -> Array:
        """Return minus the gradient, in the cone's units and finite."""
        return np.asarray(-np.nan_to_num(point.gradient * self.scale, posinf=1e150, neginf=-1e150))

    def normal(self, k: int) -> Array:
        """Return the unit vector that leads off inequality k."""
        if k >= len(self.bounds):
            return np.asarray(self.inequalities[k - len(self.bounds)])
        return np.asarray(self.signs[k] * (np.arange(len(self.scale)) == self.bounds[k]))

    def project(self, move: Array, keep: Array | None = None) -> tuple[Array, Array]:
        """Return the nearest allowed move that stays on the inequalities to `keep`, and the force from each."""
        from scipy.optimize import nnls

        count = len(self.bounds) + len(self.rows)
        move, keep = move * ~self.is_pinned, np.zeros(count, bool) if keep is None else keep
        if not (self.rows.size or self.equalities.size):  # bounds alone, of which there may be millions
            forces = -self.signs * move[self.bounds]
            move[self.bounds[keep | (forces > 0)]] = 0
            return move, np.maximum(forces, 0)
        normals = np.reshape([self.normal(k) for k in range(count)], (count, len(move)))
        pushes = np.vstack([normals, -normals[keep], self.equalities, -self.equalities])
        forces = nnls(pushes.T, -move, maxiter=50 * len(pushes))[0]
        allowed = move + forces @ pushes
        return np.where(abs(allowed) > 1e-12 * length(move), allowed, 0), forces[:count]
