"""The cost as a function of one flat vector, with its derivatives."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import transforms
from ..core import Array, Function, next_serial
from ..layout import Layout, as_arrays, starting_point
from ..ops import Node
from ..stable.faults import NotFiniteWarning
from ..transforms.tape import with_buffers
from . import switches
from .curvature import EPS, Curvature, from_hessian, from_products, jiggle
from .steps import Point, random_moves

MAX_DENSE = 100  # variables; beyond it the Hessian is formed only for method="newton"
STEPS_WORTH_A_COLUMN = 1000  # that take as long to trace as one column of each Hessian in a fit takes to run
NUDGE = 1e-5  # of the size of x
OUTSIDE_THE_DOMAIN = (ValueError, ArithmeticError)  # as from a covariance that is not positive definite


class Objective:
    """`sign` times `f(x, *data)`, so that every method goes downhill.

    If `compiled`, its derivatives go through `compile` where that takes f, and `is_compiled` says whether it did.
    The Hessian is formed for up to `most_dense` variables.
    """

    _is_slow_to_trace = False

    def __init__(
        self,
        f: Function,
        x0: Any,
        sign: int = 1,
        data: tuple[Any, ...] = (),
        compiled: bool = False,
        name: str = "x0",
        most_dense: int = MAX_DENSE,
    ) -> None:
        layout = starting_point(x0, name)

        def cost(x: Node, data: tuple[Any, ...]) -> Any:
            value = f(layout.unflatten(x), *with_buffers(f, data))
            return value if sign > 0 or value is None else -value

        self.f, self.sign, self.data, self.layout, self._cost = f, sign, data, layout, cost
        self.is_dense, self.is_compiled, self.evaluations = layout.size <= most_dense, compiled, 0
        if compiled:
            from ..compiler import RetraceWarning, compile

            self._compiled, self._retrace_warning = compile(_derivatives), RetraceWarning
        self._begin_at(layout.vector, name)

    def _begin_at(self, x: Array, name: str) -> None:
        self.error: Exception | None = None  # the last that a trial point raised
        self._last: dict[str, tuple[Point, Any]] = {}
        with warnings.catch_warnings(action="ignore", category=NotFiniteWarning):
            self.start = self.lowest = self._evaluate(x, curvature=self.is_dense)
        if not self.start.is_finite:
            with warnings.catch_warnings(record=True, action="always", category=NotFiniteWarning) as caught:
                self.derivatives("gradient", x, None)  # whose warning names the step
            cause = "".join(f" {warning.message}" for warning in caught[:1] if warning.category is NotFiniteWarning)
            raise ValueError(f"The function or its gradient is not finite at {name}, so there is no way down.{cause}")

    def at(self, x: Array, curvature: bool = False) -> Point:
        """Return the point at x.

        `curvature` says that the Hessian will probably be wanted. Compiled, it then comes in the same pass.
        """
        with warnings.catch_warnings(action="ignore", category=NotFiniteWarning):  # a trial may leave the domain
            try:
                point = self._evaluate(x, curvature)
            except OUTSIDE_THE_DOMAIN as error:
                self.error = error
                return Point(x, np.nan, np.full_like(x, np.nan))
        if point.is_finite and point.cost < self.lowest.cost:
            self.lowest = point
        return point

    def is_beyond_a_wall(self, point: Point, trial: Point) -> bool:
        """Return whether f, at a trial right beside the point, is not finite or has jumped up, as by `return 1e10`."""
        if not trial.is_finite:
            return True
        rise = trial.cost - point.cost
        explained = 1e3 * abs(trial.x - point.x) @ (abs(point.gradient) + abs(trial.gradient))
        size = max(abs(self.start.cost), abs(point.cost))
        is_constant = bool(point.steepness) and not trial.steepness
        return bool(rise > explained + (1e-3 * size if is_constant else max(size, 1)))

    def label(self, position: int) -> str:
        """Return the name of a variable, for a message."""
        return Layout(self.layout.nesting).label(position)

    def start_sizes(self) -> Array:
        """Return the size of each variable where the user started it."""
        return np.asarray(abs(self.start.x))

    def scale(self, x: Array) -> Array:
        """Return a rough size for each entry. One that is near zero takes the size of the start, up to 1."""
        return np.asarray(np.maximum(abs(x), min(abs(self.start.x).max() or abs(x).max() or 1, 1)))

    def curvature(self, point: Point) -> Curvature:
        def measure() -> Curvature:
            scale = self.scale(point.x)
            if not self.is_dense:
                return from_products(point, lambda v: self.product(point.x, v), scale, 200 + 2 * self.evaluations)
            exact = self._second_order("hessian", point.x, None) if point.hessian is None else point.hessian
            is_exact = exact is not None and bool(np.isfinite(exact).all())
            hessian = np.asarray(exact) if is_exact else self._differences(point.x, np.eye(len(point.x)))
            return replace(from_hessian(point, (hessian + hessian.T) / 2, self._along, scale), is_exact=is_exact)

        return self._cached("curvature", point, measure)  # type: ignore[no-any-return]

    def rounding(self, point: Point) -> float:
        """Return a change in the cost that rounding alone could make here.

        Where terms cancel it is far above 1e-16 of it.
        """

        def measure() -> float:
            near = [self.at(jiggle(point.x, seed)) for seed in range(2)]
            # Two large terms may round alike over a few last bits. Further off, the slopes' share must be taken out.
            far = [self.at(jiggle(point.x, seed, 1e-12)) for seed in range(2, 6)]
            expected = [0] * len(near) + [(p.gradient + point.gradient) @ (p.x - point.x) / 2 for p in far]
            changes = np.array([p.cost - point.cost for p in near + far]) - expected
            changes[[self.is_beyond_a_wall(point, p) for p in near + far]] = 0
            return float(16 * EPS * abs(point.cost) + 8 * abs(changes[np.isfinite(changes)]).max(initial=0))

        return self._cached("rounding", point, measure)  # type: ignore[no-any-return]

    def hides(self, point: Point, change: float) -> bool:
        """Return whether rounding could account for this rise or fall. A tiny one is spared the measurement."""
        return change <= 16 * EPS * abs(point.cost) or change <= self.rounding(point)

    def product(self, x: Array, v: Array) -> Array:
        """Return H·v."""
        exact = self._second_order("product", x, v)
        return self._difference(x, v) if exact is None else exact

    def has_lost_its_gradient(self, point: Point) -> bool:
        """Return whether f runs steadily through the point, by more than its gradient accounts for."""
        nudge = random_moves(NUDGE * self.scale(point.x))[0]

        def unexplained(near: float, far: float) -> float:
            """Return the change in f that its gradient does not predict, or 0 if rounding may be the cause."""
            a, b = (self.at(point.x + distance * nudge) if distance else point for distance in (near, far))
            change = float(b.cost - a.cost - (a.gradient + b.gradient) @ (b.x - a.x) / 2)
            if a.cost == b.cost:  # too small a change may round away inside f, as in log(1 + x²)
                return 0.0
            return change if abs(change) > 1e-12 * max(abs(a.cost), abs(b.cost)) else 0.0

        if not unexplained(0, 1):
            return False
        # A slope shows in proportion to the distance and on both sides, unlike a curve, a kink or rounding.
        slopes = np.array([unexplained(k, 2 * k) / k for k in (1, -1, 8, -8)])
        return bool(np.ptp(slopes) < 0.2 * abs(slopes).min())

    def may_switch_at(self, x: Array) -> bool:
        """Return whether f may switch to another formula at x, as at a comparison that is tied."""
        return switches.may_switch_at(lambda x: self._cost(x, self.data), x)

    def _cached(self, what: str, point: Point, measure: Callable[[], Any]) -> Any:
        if what not in self._last or self._last[what][0] is not point:
            self._last[what] = point, measure()
        return self._last[what][1]

    def _second_order(self, what: str, x: Array, directions: Array | None) -> Array | None:
        """Return a second derivative, or None: a user's rule may work on arrays only, and ‖x‖² is 0·∞ at zero."""
        with warnings.catch_warnings(action="ignore", category=NotFiniteWarning):
            try:
                exact = np.asarray(self.derivatives(what, x, directions)[-1])
            except (TypeError, *OUTSIDE_THE_DOMAIN):
                return None
        return exact if np.isfinite(exact).all() else None

    def _along(self, x: Array, basis: Array) -> Array:
        """Return BᵀHB, by differentiating along the columns of B."""
        exact = self._second_order("along", x, basis)
        return self._differences(x, basis) if exact is None else exact

    def _differences(self, x: Array, basis: Array) -> Array:
        return np.array([self._difference(x, column) @ basis for column in basis.T])

    def _difference(self, x: Array, v: Array) -> Array:
        h = NUDGE / abs(v / self.scale(x)).max()
        change = (self.at(x + h * v).gradient - self.at(x - h * v).gradient) / (2 * h)
        return np.where(np.isfinite(change), change, 0)

    def _evaluate(self, x: Array, curvature: bool) -> Point:
        self.evaluations += 1
        first, compiled_as = next_serial(), "all" if curvature or self._is_slow_to_trace else None
        cost, gradient, *hessian = self.derivatives("gradient", x, None, compiled_as)
        if curvature and next_serial() - first > STEPS_WORTH_A_COLUMN * max(len(x), 10):
            self._is_slow_to_trace = True  # so a needless Hessian costs less than a trace for the gradient alone
        return Point(x, as_arrays(cost).item(), as_arrays(gradient), *hessian)

    def derivatives(self, what: str, x: Array, directions: Array | None, compiled_as: str | None = None) -> Any:
        """Return the "gradient" with the cost, the "hessian", or that "along" directions or in a "product" with one."""
        if self.is_compiled:
            try:
                with warnings.catch_warnings(action="ignore", category=self._retrace_warning):
                    found = self._compiled(self._cost, compiled_as or what, x, directions, self.data)
                self.is_compiled = self._compiled.executor is None or self._compiled.executor.name != "eager"
                return found
            except TypeError:  # compile does not take f, or f is at fault, which it will show again below
                self.is_compiled = False
        return _derivatives(self._cost, what, x, directions, self.data)


def _derivatives(cost: Function, what: str, x: Any, directions: Any, data: tuple[Any, ...]) -> Any:
    def f(x: Node) -> Any:
        return cost(x, data)

    def gradient_and_both(x: Node) -> Any:  # so that f runs once
        value, gradient = transforms.value_and_grad(f)(x)
        return gradient, (value, gradient)

    match what:
        case "gradient":
            return transforms.value_and_grad(f)(x)
        case "all":
            hessian, (value, gradient) = transforms.jacobian(gradient_and_both, has_aux=True)(x)
            return value, gradient, hessian
        case "hessian":
            return [transforms.hessian(f)(x)]
        case "along":
            return [transforms.hessian(lambda u: f(x + directions @ u))(np.zeros(directions.shape[1]))]
        case _:
            return [transforms.hvp(f, x, directions)]
