"""The methods. Each hands every new point to `visit`, which ends the run by raising, and returns only when stuck."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from ..layout import Array
from .objective import Objective, Point

Visit = Callable[[Point], None]
MAX_HALVINGS = 80
MAX_NEWTON_SIZE = 5000  # past this, the Hessian alone takes 200 MB


def gd(objective: Objective, step: float | None, visit: Visit) -> None:
    """x ← x − h·∇f."""
    if step:
        _fixed(objective, lambda point: -step * point.gradient, visit)
    _searched(objective, objective.start, _secant_move, visit)


def normalized(objective: Objective, step: float | None, visit: Visit) -> None:
    """x ← x − h·∇f/|∇f|."""
    if step:
        _fixed(objective, lambda point: -step * _unit(point.gradient), visit)
    _searched(objective, objective.start, _longer_move, visit)


def newton(objective: Objective, step: float | None, visit: Visit) -> None:
    """x ← x − h·H⁻¹∇f."""
    if objective.layout.size > MAX_NEWTON_SIZE:
        raise ValueError(f'The Hessian in {objective.layout.size:,} variables is too large. Use method="lbfgs".')
    if step:
        _fixed(objective, lambda point: step * _newton_move(objective, point), visit)
    _searched(objective, objective.start, lambda before, point: _newton_move(objective, point), visit)


def lbfgs(objective: Objective, step: float | None, visit: Visit) -> None:
    """SciPy's L-BFGS, which can neither step back into f's domain nor go on once f's rounding hides its progress."""
    if step:
        raise ValueError('method="lbfgs" chooses its own steps, so it takes no `step`.')
    point, left_domain = _scipy_run(objective, objective.start, visit)
    while left_domain and (reached := _line_search(objective, point, _first_move(objective, point))):
        visit(reached)
        point, left_domain = _scipy_run(objective, reached, visit)
    _searched(objective, point, _secant_move, visit)


def _fixed(objective: Objective, move: Callable[[Point], Array], visit: Visit) -> NoReturn:
    point = objective.start
    while True:
        visit(point := objective.at(point.x + move(point)))


def _searched(objective: Objective, point: Point, move: Callable[[Point, Point], Array], visit: Visit) -> None:
    """Search along the move that the last two points suggest or, failing that, straight downhill."""
    before = point
    while reached := (
        _line_search(objective, point, move(before, point))
        or _line_search(objective, point, _first_move(objective, point))
    ):
        before, point = point, reached
        visit(point)


def _line_search(objective: Objective, point: Point, move: Array) -> Point | None:
    """The first of `move`, half of it, and so on, that goes down by enough. None if no step does."""
    for _ in range(MAX_HALVINGS):
        slope = point.gradient @ move
        if not -np.inf < slope < 0 or np.array_equal(point.x + move, point.x):
            break
        trial = objective.at(point.x + move)
        fall = point.cost - trial.cost
        # Near a minimum the fall is lost in the rounding of f, and only the slope can tell that the step is good.
        unseen = abs(fall) <= 1e-14 * abs(point.cost) and slope < trial.gradient @ move <= -0.8 * slope
        if trial.cost == -np.inf or (trial.is_finite and (fall >= -1e-4 * slope or unseen)):
            return trial
        move = move / 2
    return None


def _secant_move(before: Point, point: Point) -> Array:
    """The step that suits the curvature just met (Barzilai and Borwein's). It gets along narrow valleys."""
    moved = point.x - before.x
    curvature = _unit(moved) @ (point.gradient - before.gradient) / _length(moved)
    return -point.gradient / curvature if curvature > 0 else _longer_move(before, point)


def _longer_move(before: Point, point: Point) -> Array:
    return -1.8 * _length(point.x - before.x) * _unit(point.gradient)


def _first_move(objective: Objective, point: Point) -> Array:
    return -_length(objective.scale(point.x)) / 2 * _unit(point.gradient)


def _newton_move(objective: Objective, point: Point) -> Array:
    """With each curvature taken as positive, the move goes downhill even near a saddle or a peak."""
    hessian = objective.hessian(point.x)
    if not np.isfinite(hessian).all() or not hessian.any():
        return _first_move(objective, point)
    units = np.sqrt(abs(hessian).max(axis=0))
    units[units == 0] = units.max()
    curvatures, axes = np.linalg.eigh(hessian / units / units[:, None])
    curvatures = np.maximum(abs(curvatures), 1e-13 * abs(curvatures).max())
    return -axes @ (axes.T @ (point.gradient / units) / curvatures) / units  # type: ignore[no-any-return]


def _scipy_run(objective: Objective, start: Point, visit: Visit) -> tuple[Point, bool]:
    """The last point that SciPy reached, and whether it then stepped outside the domain."""
    from scipy.optimize import minimize

    # SciPy's first step has length 1 and its thresholds are absolute, so it works in units of x and of the slope.
    unit = _length(_first_move(objective, start))
    height = unit * start.steepness
    latest = visited = start

    def cost_and_gradient(u: Array) -> tuple[float, Array]:
        nonlocal latest
        latest = objective.at(start.x + unit * u)
        if not latest.is_finite:
            raise FloatingPointError
        return latest.cost / height, latest.gradient / start.steepness

    def accept(u: Array) -> None:
        nonlocal visited
        visit(visited := latest)

    options = {"ftol": 0, "gtol": 0}
    try:
        minimize(cost_and_gradient, 0 * start.x, jac=True, method="L-BFGS-B", callback=accept, options=options)
    except FloatingPointError:
        return visited, True
    return visited, False


def _length(v: Array) -> float:
    return float(np.hypot.reduce(abs(v)))


def _unit(v: Array) -> Array:
    return v / _length(v)


METHODS = {method.__name__: method for method in (gd, normalized, newton, lbfgs)}
