"""A run under bounds and constraints: an active-set method, with SciPy's solvers to find the set quickly.

Each round lets SciPy go as far as it will, and then finishes on the face where that ended. A minimum on the face is a
constrained one if no move off it, into the region, leads lower.
"""

import contextlib
import copy
import re
import warnings
from itertools import product
from typing import Any

import numpy as np

from ..core import Array
from ..stable.faults import NotFiniteWarning
from .cone import lower_off_the_face, may_fall_across_a_kink
from .constraints import Constraints
from .face import Face, independent
from .messages import MAX_NAMED, ON_A_KINK
from .objective import OUTSIDE_THE_DOMAIN, Objective
from .run import Run, check_options, run_from_start
from .steps import Point, random_moves
from .verdict import Ending

NEAR = (1e-6, 1e-10, 1e-14, 0.0)  # of the size of x: how far from a limit a point may count as on it, tried in order
MAX_ROUNDS = 100
FIRST_ITERATIONS = 30  # in the first try, when a constraint is active
MAX_IDLE = 3  # rounds that neither gain anything nor confirm a minimum
CANNOT_FOLLOW = (
    "The run cannot follow a constraint here. Write it in smooth pieces that have a slope, with no max or abs."
)


def feasible_start(limits: Constraints) -> Array:
    """Return the start or, if it breaks a bound or a constraint, a near point that does not.

    That point keeps off the bounds if it can, since many a function is not finite on them.
    """
    start = limits.layout.vector
    scale = np.maximum(abs(np.clip(start, limits.low, limits.high)), 1)
    if _is_feasible(limits, start, scale):
        return start

    def distance(x: Array) -> tuple[float, Array]:
        return np.sum(((x - start) / scale) ** 2), 2 * (x - start) / scale**2

    for margin, jiggle in product((1e-3, 1e-6, 0), (0, 0.1)):  # a constraint such as |x| = 1 has no slope at 0
        inner, gap = copy.copy(limits), margin * np.minimum(scale, limits.high - limits.low)
        inner.low, inner.high = limits.low + gap, limits.high - gap
        x = np.clip(start, inner.low, inner.high)
        if not _is_feasible(limits, x, scale):
            moved = x + random_moves(jiggle * scale)[0]
            x = _by_scipy(distance, moved, scale, inner)
        if _is_feasible(limits, x, scale):
            return x
    worst = np.argmax(np.nan_to_num(_shortfalls(limits, x), nan=np.inf))
    raise ValueError(f"No point was found that meets {limits.names[worst]} and all the rest. Start from one.")


def _shortfalls(limits: Constraints, x: Array) -> Array:
    values = limits.values(x)
    return np.where(limits.is_equality, abs(values), -values)


def _is_feasible(limits: Constraints, x: Array, scale: Array) -> bool:
    is_inside = np.all((limits.low <= x) & (x <= limits.high))
    return bool(is_inside and np.all(_shortfalls(limits, x) <= 1e-9 * abs(limits.normals(x)) @ scale))


def run_within(objective: Objective, limits: Constraints, max_iter: int) -> Run:
    """Return the run from the objective's start, which meets the limits, to a minimum within them."""
    check_options(objective, "auto", None, max_iter)
    path, costs = [objective.start.x], [objective.start.cost]

    def visit(point: Point) -> None:
        path.append(point.x)
        costs.append(point.cost)

    point, idle = objective.start, 0
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=NotFiniteWarning):
        for _ in range(MAX_ROUNDS):
            before = point.cost
            face = _best_face(objective, limits, point, max_iter - len(costs) + 1)
            point = face.whole_point(face.start)
            if not np.array_equal(point.x, path[-1]):
                visit(point)
            run = _run_on(face, max(max_iter - len(costs) + 1, 0))
            if len(run.costs) > 1:
                path += [x for u in run.path[1:] if (x := face.lift(u)) is not None]
                costs += run.costs[1:]
                point = face.whole_point(run.point)
            idle = idle + 1 if run.ending is not Ending.MINIMUM and _gained_nothing(before, point.cost) else 0
            if run.ending in (Ending.MAX_ITER, Ending.DIVERGED) or idle == MAX_IDLE:
                break
            if lower := lower_off_the_face(face, point):
                visit(point := lower)
                continue
            # Far from where they were chosen, the free variables may no longer describe a curved face.
            is_near = np.all(abs(point.x - face.anchor) <= 1e-3 * objective.scale(point.x))
            if (is_near and run.ending is Ending.MINIMUM) or _is_same(
                face, _face_at(objective, limits, point, point.x)
            ):
                break
        else:
            run = run._replace(ending=Ending.STALLED, message=f"The active constraints changed {MAX_ROUNDS} times.")
        if run.ending is Ending.MINIMUM and may_fall_across_a_kink(face, point):
            run = run._replace(ending=Ending.KINK)
    return _in_all_variables(run._replace(objective=objective, path=path, costs=costs), face, point, max_iter)


def _run_on(face: Face, max_iter: int) -> Run:
    """Return the run on the face.

    Along a constraint with a kink it may creep on by roundings without end. So there it gets few iterations at
    first, and starts again with more only if it was still gaining.
    """
    if not face.free.size:
        return Run(face, "auto", None, [], [], face.start, Ending.MINIMUM, (), "")  # a corner
    allowed = FIRST_ITERATIONS if face.held.any() else max_iter
    while True:
        run = run_from_start(face, "auto", None, min(allowed, max_iter))
        if len(run.costs) - 1 < allowed or allowed >= max_iter:
            return run
        is_still_steep = run.point.steepness > 1e-3 * face.start.steepness  # unlike a flat minimum, as of 1 + x⁴
        is_creeping = is_still_steep and _gained_nothing(run.costs[allowed // 2], run.costs[-1])
        if run.ending is Ending.MAX_ITER and is_creeping and _is_constraint_kinked(face, face.whole_point(run.point).x):
            return run._replace(ending=Ending.EDGE, message=CANNOT_FOLLOW)
        allowed *= 4


def _is_constraint_kinked(face: Face, x: Array) -> bool:
    """Return whether the slope of a constraint that x is on jumps there, or turns round as that of a square does."""
    one, other = (face.limits.normals(y) * face.whole.scale(x) for y in _either_side(face, x))
    sizes = abs(one).sum(axis=1)
    is_on = face.held | (face.limits.values(x) <= NEAR[0] * sizes)
    return not np.all((abs(one - other).sum(axis=1) <= 1e-3 * sizes)[is_on])


def _either_side(face: Face, x: Array) -> list[Array]:
    """Return two points close to x. They lie in a random direction, which crosses any edge that runs through x."""
    move = random_moves(NEAR[0] * face.whole.scale(x))[0]
    return [np.clip(y, face.limits.low, face.limits.high) for y in (x + move, x - move)]


def _gained_nothing(before: float, after: float) -> bool:
    return before - after <= 1e-9 * abs(before)


def _in_all_variables(run: Run, face: Face, point: Point, max_iter: int) -> Run:
    limits = face.limits
    is_on_a_bound = face.fixed & (point.x == face.anchor)  # the last round may have left the face
    active = [limits.bound_name(k, point.x) for k in np.flatnonzero(is_on_a_bound).tolist()]
    active += face.held_names
    message, goal = run.message, "minimum" if face.sign > 0 else "maximum"
    if run.ending is Ending.KINK:
        message = ON_A_KINK.format(goal=goal)
    if run.ending is Ending.MINIMUM:
        count = len(run.costs) - 1
        others = message.partition(".")[2]
        message = f"Reached a {goal} in {count:,} iteration{'' if count == 1 else 's'}.{others}"
    if run.ending is Ending.MAX_ITER:  # the face's run had only the iterations that were left
        message = re.sub(r"max_iter=\d+", f"max_iter={max_iter}", message)
    variables = tuple(face.free[list(run.variables)].tolist())
    if run.ending in (Ending.EDGE, Ending.STALLED) and _is_constraint_kinked(face, point.x):
        message = CANNOT_FOLLOW
    elif run.ending is Ending.EDGE:
        message = _edge_message(face, point.x, variables) or message
    if active:
        more = f" and {len(active) - MAX_NAMED:,} more" if len(active) > MAX_NAMED else ""
        message += f" Active: {', '.join(active[:MAX_NAMED])}{more}."
    return run._replace(message=message, variables=variables, active=tuple(active), face=face)


def _edge_message(face: Face, x: Array, variables: tuple[int, ...]) -> str | None:
    """Return why the run met an edge, if a bound or a constraint is the cause."""
    limits, reach = face.limits, NEAR[0] * face.whole.scale(x)
    for k in variables:
        if min(x[k] - limits.low[k], limits.high[k] - x[k]) <= reach[k]:
            return f"The function's domain ends at the bound on {limits.layout.label(k)}. Move it a little inside."
    is_within_domain = all(face.whole.at(y).is_finite for y in _either_side(face, x))
    return CANNOT_FOLLOW if face.held.any() and is_within_domain else None


def _is_same(face: Face, other: Face | None) -> bool:
    """Return whether going on would give nothing new. On a curved face, other variables may now be the free ones."""
    return other is None or (np.array_equal(face.free, other.free) and np.array_equal(face.held, other.held))


def _best_face(objective: Objective, limits: Constraints, point: Point, max_iter: int) -> Face:
    """Return the face at which SciPy ends or, if that is no better, the one at the point itself."""
    size = max(abs(point.gradient) @ objective.scale(point.x), 1e-300)

    def cost(x: Array) -> tuple[float, Array]:
        trial = objective.at(x)
        if not trial.is_finite:
            return 1e6, np.zeros_like(x)
        return (trial.cost - point.cost) / size, trial.gradient / size

    guesses = [_by_scipy(cost, point.x, objective.scale(point.x), limits, max_iter)] if max_iter > 0 else []
    for x in (*guesses, point.x):
        if face := _face_at(objective, limits, point, x):
            return face
    raise ValueError("The function or a constraint has no finite gradient where the constraints are met.")


def _by_scipy(cost: Any, start: Array, scale: Array, limits: Constraints, max_iter: int = 1000) -> Array:
    """Return where SciPy's solver ends. It sees each variable, and each row, at a size of about 1."""
    from scipy.optimize import Bounds, minimize

    def inside(z: Array) -> Array:
        return np.asarray(np.clip(z * scale, limits.low, limits.high))

    def scaled_cost(z: Array) -> tuple[float, Array]:
        value, gradient = cost(inside(z))
        return value, gradient * scale

    normals = limits.normals(start) * scale
    equalities = independent(normals, limits.is_equality, np.ones(len(start), bool))[0]  # SLSQP takes no others
    sizes = abs(normals).sum(axis=1)
    sizes = np.where((sizes > 0) & (sizes < np.inf), sizes, 1)
    kinds = [
        {
            "type": kind,
            "fun": lambda z, rows=rows: (limits.values(inside(z)) / sizes)[rows],
            "jac": lambda z, rows=rows: (limits.normals(inside(z)) * scale / sizes[:, None])[rows],
        }
        for kind, rows in (("eq", equalities), ("ineq", np.flatnonzero(~limits.is_equality)))
        if rows.size
    ]
    how = {"method": "SLSQP", "constraints": kinds} if kinds else {"method": "L-BFGS-B"}
    bounds, options = Bounds(limits.low / scale, limits.high / scale), {"maxiter": min(max_iter, 1000)}
    with warnings.catch_warnings(action="ignore"):
        return inside(
            minimize(scaled_cost, start / scale, jac=True, bounds=bounds, tol=1e-13, options=options, **how).x
        )


def _face_at(objective: Objective, limits: Constraints, best: Point, x: Array) -> Face | None:
    """Return the face of the limits that x is on or very near, if f is no higher there than at `best`."""
    scale = objective.scale(x)
    values, sizes = limits.values(x), abs(limits.normals(x)) @ scale
    for near in NEAR:
        is_low, is_high = x - limits.low <= near * scale, limits.high - x <= near * scale
        moved = np.where(is_low, limits.low, np.where(is_high, limits.high, x))
        held = limits.is_equality | (values <= max(near, 1e-14) * sizes)
        with contextlib.suppress(*OUTSIDE_THE_DOMAIN):
            face = Face(objective, limits, moved, is_low | is_high, held)
            # Meeting the rows to the last digit may itself cost a little.
            allowance = 1e-8 * abs(best.gradient) @ scale if held.any() else 0
            rise = face.start.cost - best.cost
            if (rise <= allowance or objective.hides(best, rise)) and not _falls_off_a_bound_vertically(face):
                return face
    return None


def _falls_off_a_bound_vertically(face: Face) -> bool:
    """Return whether f falls from a bound with infinite slope, as p·log p does from 0. No run could start there."""
    if not face.fixed.any():
        return False
    point, limits = face.whole_point(face.start), face.limits
    can_rise, can_sink = point.x < limits.high, point.x > limits.low
    return bool(np.any(can_rise & np.isneginf(point.gradient) | can_sink & np.isposinf(point.gradient)))
