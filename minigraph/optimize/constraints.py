"""Bounds and constraints, read from any of SciPy's forms into flat vectors."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import ops, transforms, tree
from ..core import Array, Function
from ..layout import Layout, as_arrays
from ..ops import Node

MAX_CONSTRAINED = 2000  # variables. Each iteration under a constraint factorises matrices of that size


class _Range(NamedTuple):
    """One constraint: low ≤ function(x) ≤ high, entry by entry, for a flat x."""

    function: Function
    low: Any
    high: Any


class Constraints:
    """What x must meet: `low` ≤ x ≤ `high`, and for each of the `rows(x)`, that it is 0 or else at least 0."""

    def __init__(self, layout: Layout, bounds: Any, constraints: Any) -> None:
        self.layout = layout
        self.low, self.high = _read_bounds(layout, bounds)
        given = constraints if isinstance(constraints, list | tuple) else [constraints]
        self._ranges = [_read_constraint(layout, each, k) for k, each in enumerate(given)]
        if self._ranges and layout.size > MAX_CONSTRAINED:
            raise ValueError(
                f"Constraints take up to {MAX_CONSTRAINED:,} variables, not {layout.size:,}. Bounds take any number."
            )
        sides = list(self._sides(np.clip(layout.vector, self.low, self.high)))
        self._entries, self._signs, self._limits = (np.array([side[k] for side in sides]) for k in range(3))
        self.is_equality = np.array([side[3] for side in sides], bool)
        self.names: list[str] = [side[4] for side in sides]

    def _sides(self, x: Array) -> Iterator[tuple[int, float, float, bool, str]]:
        """Yield a row for each finite limit: its entry, its sign, the limit, whether it is an equality, and a name."""
        entry = 0
        for k, (function, low, high) in enumerate(self._ranges):
            result = function(ops.constant(x))
            if any(ops.as_node(leaf).dtype == bool for leaf in tree.leaves(result)):
                raise ValueError(
                    f"constraints[{k}] returns True or False. Return a number that is 0, or at least 0, where it "
                    "holds: 1 - x for x <= 1."
                )
            values = _as_vector(result).value
            for j, (_, least, most) in enumerate(np.broadcast(values, low, high)):
                name = f"constraints[{k}]" + (f"[{j}]" if values.size > 1 else "")
                if not least <= most or j >= values.size:
                    raise ValueError(f"The limits of {name}, {least} and {most}, do not fit it.")
                if least > -np.inf:
                    yield entry, 1.0, least, least == most, name
                if least < most < np.inf:
                    yield entry, -1.0, most, False, name
                entry += 1

    def rows(self, x: Node) -> Node:
        """Return by how much x meets each row."""
        values = ops.concatenate([_as_vector(function(x)) for function, _, _ in self._ranges])
        return (values[self._entries] - self._limits) * self._signs  # type: ignore[no-any-return]

    def values(self, x: Array) -> Array:
        return self.rows(ops.constant(x)).value if self.names else np.zeros(0)

    def normals(self, x: Array) -> Array:
        """Return the gradient of each row, as a matrix."""
        return transforms.jacobian(self.rows)(x) if self.names else np.zeros((0, len(x)))

    def bound_name(self, k: int, x: Array, name: str | None = None) -> str:
        """Return the bound that entry k of x lies on, as in `x[1] <= 0.5`."""
        sign = "==" if self.low[k] == self.high[k] else ">=" if x[k] == self.low[k] else "<="
        return f"{name or self.layout.label(k)} {sign} {x[k]:g}"


def _as_vector(values: Any) -> Any:
    return ops.concatenate([ops.as_node(leaf) * 1.0 for leaf in tree.leaves(values)], None)


def _read_constraint(layout: Layout, given: Any, k: int) -> _Range:
    if hasattr(given, "A"):
        matrix = given.A.toarray() if hasattr(given.A, "toarray") else np.asarray(given.A, float)
        return _Range(lambda x: matrix @ x, given.lb, given.ub)
    if hasattr(given, "fun"):
        return _Range(lambda x: given.fun(layout.unflatten(x)), given.lb, given.ub)
    if not (isinstance(given, Mapping) and given.get("type") in ("eq", "ineq") and callable(given.get("fun"))):
        raise ValueError(
            f'constraints[{k}] must be {{"type": "eq" or "ineq", "fun": a function}}, where "ineq" means fun(x) >= 0, '
            f"or SciPy's LinearConstraint or NonlinearConstraint. It is {given!r:.80}."
        )
    high = 0.0 if given["type"] == "eq" else np.inf
    return _Range(lambda x: given["fun"](layout.unflatten(x), *given.get("args", ())), 0.0, high)


def _read_bounds(layout: Layout, bounds: Any) -> tuple[Array, Array]:
    limits = np.array(_limits_of(layout.nesting, bounds, "bounds"))
    for k in np.flatnonzero(~(limits[0] <= limits[1]) | (limits[0] == np.inf) | (limits[1] == -np.inf))[:1]:
        raise ValueError(f"{layout.label(k)} cannot lie between its bounds, {limits[0, k]} and {limits[1, k]}.")
    return limits[0], limits[1]


def _limits_of(nesting: Any, bounds: Any, name: str) -> Array:
    """Return the lower and the upper bound of each entry, as two rows."""
    size = sum(leaf.size for leaf in tree.leaves(nesting))
    if isinstance(bounds, Iterator):
        bounds = list(bounds)
    if hasattr(bounds, "lb"):
        return np.array([np.broadcast_to(np.ravel(limit), size) for limit in (bounds.lb, bounds.ub)], float)
    if bounds is None or _is_pair(bounds) or not len(bounds):
        low, high = bounds if _is_pair(bounds) else (None, None)
        return np.tile([[-np.inf if low is None else low], [np.inf if high is None else high]], size).astype(float)
    if isinstance(bounds, Mapping):
        return _limits_by_key(nesting, bounds, name)
    bounds = list(bounds)
    if len(bounds) in (1, size) and all(map(_is_pair, bounds)):
        return np.broadcast_to(np.hstack([_limits_of(as_arrays(0.0), pair, name) for pair in bounds]), (2, size))
    if isinstance(nesting, dict) or not np.iterable(nesting) or len(list(nesting)) != len(bounds):
        raise ValueError(f"{name} must be one pair (low, high), or one for each of {size} numbers, not {bounds!r:.80}.")
    parts = enumerate(zip(nesting, bounds, strict=True))
    return np.hstack([_limits_of(branch, each, f"{name}[{k}]") for k, (branch, each) in parts])


def _limits_by_key(nesting: Any, bounds: Mapping[Any, Any], name: str) -> Array:
    branches = nesting._asdict() if hasattr(nesting, "_asdict") else nesting
    known = list(branches) if isinstance(branches, dict) else []
    for key in bounds:
        if key not in known:
            raise ValueError(f"{name} has the key {key!r}, but the variables there have {known or 'no keys'}.")
    return np.hstack([_limits_of(branches[key], bounds.get(key), f"{name}[{key!r}]") for key in known])


def _is_pair(x: Any) -> bool:
    is_sequence = isinstance(x, Sequence | np.ndarray) and len(x) == 2
    return is_sequence and all(end is None or isinstance(end, Real) for end in x)
