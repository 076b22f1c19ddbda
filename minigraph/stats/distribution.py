"""What the distributions share: SciPy's way to call and freeze them, their support, and one op for each method."""

import functools
import inspect
import math
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from .. import ops, pickles, tree
from ..core import Function, Options
from ..ops import Node, Tensor, where
from ..ops.base import decisions
from ..ops.base.operands import on_values
from ..ops.base.scope import Refusal
from ..ops.base.tracing import sample_type
from ..ops.special.declaration import as_float64
from ..ops.special.gammas import LARGE
from ..pickles import stored


class Distribution:
    name: str

    def __call__(self, *args: Any, **options: Any) -> "Frozen":
        return Frozen(self, args, options)

    def __getattr__(self, method: str) -> Function:
        """Return SciPy's own method, for what has no derivative here, such as `rvs`."""
        if method.startswith("_"):
            raise AttributeError(method)
        return _scipy_attribute(self.name, method)

    def __repr__(self) -> str:
        return f"minigraph.stats.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickles.distribution, (pickles.VERSION, self.name)

    def op(self, method: str) -> ops.Composite:
        """Return the one op for a method, so that a picture shows one step, under the name that was typed."""
        return _method_op(self, method)

    def _expanded(self, method: str, *args: Node, **options: Any) -> Any:
        """Return what the method gives for these nodes."""
        raise NotImplementedError


@stored
class Frozen:
    """A distribution with its parameters, as `norm(0, 1)`."""

    def __init__(self, dist: Distribution, args: tuple[Tensor | float, ...], kwds: Options) -> None:
        self.dist, self.args, self.kwds = dist, args, kwds

    def __getattr__(self, method: str) -> Function:
        if method.startswith("_"):
            raise AttributeError(method)
        if not hasattr(type(self.dist), method):
            return _scipy_attribute(self.dist.name, method, (self.args, self.kwds))
        return lambda *x: getattr(self.dist, method)(*x, *self.args, **self.kwds)


def _scipy_attribute(name: str, method: str, parameters: Any = None) -> Function:
    """Return SciPy's attribute of this name, of the distribution or of its frozen form."""

    def on_numbers(function: Function) -> Function:
        def call(*args: Tensor | float, **options: Any) -> Any:
            if any(isinstance(x, Node) and x.requires_grad for x in tree.leaves((args, options))):
                raise Refusal(
                    f"minigraph cannot differentiate {name}.{method}. Write it with the functions of NumPy and "
                    "scipy.special, or pass node.detach() if no gradient should flow through it."
                )
            return on_values(function)(*args, **options)

        return call

    owner = getattr(import_module("scipy.stats"), name)
    found = getattr(owner if parameters is None else on_numbers(owner)(*parameters[0], **parameters[1]), method)
    return on_numbers(found) if callable(found) else found


@functools.cache
def _method_op(dist: Distribution, method: str) -> ops.Composite:
    expand = functools.partial(dist._expanded, method)
    return ops.Composite(f"{dist.name}.{method}", functools.partial(_on_nodes, expand))


def _on_nodes(expand: Function, *args: Tensor | float, **options: Any) -> Tensor:
    """Run `expand` on nodes. Counts become floats, and Python's numbers take the dtype of the rest."""
    nodes = list(map(ops.as_node, args))
    dtype = np.result_type(*(sample_type(x.raw_value)(1) for x in nodes), 0.5)
    result = expand(
        *(x if x.dtype == dtype and type(x.raw_value) is not int else x.astype(dtype) for x in nodes), **options
    )
    return result if type(args[0]) is Node else np.array(result.value)[()]


def require(holds: Any, message: str) -> Any:
    """Refuse bad parameters. Printed code and the live page cannot, so add what this returns: 0 or NaN."""
    decisions.require(holds, ValueError(message))
    return _nan_unless(holds) if ops.is_traced(holds) else 0.0


def precise_if_large(shape: Node, usual: Node, precise: Callable[[], Any]) -> Any:
    """Return the usual log density or, where the shape is so large that its terms cancel, a slower one."""
    is_large = shape > LARGE
    return where(is_large, precise(), usual) if ops.may_hold(is_large) else usual


def _nan_unless(holds: Any) -> Any:
    return where(holds, np.float32(0), np.float32(math.nan))  # which widens no dtype


class Univariate(Distribution):
    """A distribution of one number.

    A subclass gives the standard form, in functions of z and the shapes. Bad parameters give NaN, as in SciPy.
    """

    shapes: tuple[str, ...] = ()
    placing: ClassVar[dict[str, float]]  # loc and scale, with their defaults
    point: str  # what SciPy calls the first argument
    is_everywhere = False  # whether the support is the whole line

    def _checks(self, *shapes: Node) -> list[Node]:
        return [shape > 0 for shape in shapes]

    def _log_density(self, z: Any, *shapes: Any) -> Any:
        raise NotImplementedError

    def _precise_log_density(self, z: Any, *shapes: Any) -> Any:
        """Return the log of `pdf` or `pmf`. For large shapes, some of SciPy's are more precise than its `logpdf`."""
        return self._log_density(z, *shapes)

    def _gamma_arguments_in_float64(self, z: Any, *shapes: Any) -> tuple[Any, ...]:
        """Return the arguments, with those that go into log Γ in float64, since its large values cancel."""
        return z, *map(as_float64, shapes)

    def _tail(self, is_upper: bool, is_log: bool, z: Any, *shapes: Any) -> Any:
        raise NotImplementedError

    def _is_outside(self, z: Any, *shapes: Any) -> Any:
        """Return where the density is 0."""
        raise NotImplementedError

    def _ends(self, z: Any, *shapes: Any) -> tuple[Any, Any]:
        """Return where the CDF is 0, and where it is 1."""
        raise NotImplementedError

    def cdf(self, *args: Tensor | float, **options: Any) -> Any:
        return self._apply("cdf", args, options)

    def logcdf(self, *args: Tensor | float, **options: Any) -> Any:
        return self._apply("logcdf", args, options)

    def sf(self, *args: Tensor | float, **options: Any) -> Any:
        return self._apply("sf", args, options)

    def logsf(self, *args: Tensor | float, **options: Any) -> Any:
        return self._apply("logsf", args, options)

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        required = [inspect.Parameter(name, kind) for name in (self.point, *self.shapes)]
        return inspect.Signature([*required, *(inspect.Parameter(n, kind, default=x) for n, x in self.placing.items())])

    def _apply(self, method: str, args: tuple[Tensor | float, ...], options: Options) -> Any:
        try:
            given = self._signature.bind(*args, **options).arguments
        except TypeError as error:
            raise TypeError(f"{self.name}.{method}{self._signature}: {error}.") from None
        if "scale" in given:
            given = {name: given.get(name, parameter.default) for name, parameter in self._signature.parameters.items()}
        return self.op(method)(*given.values())

    def _expanded(self, method: str, *args: Any, **options: Any) -> Any:
        x, *rest = args
        shapes, (loc, scale) = rest[: len(self.shapes)], [*rest[len(self.shapes) :], None, None][:2]
        z = x if loc is None else x - loc
        z = z if scale is None else ops.apply_without_rewrite(ops.div, z, scale)
        checks = [*self._checks(*shapes), *([] if scale is None else [scale > 0])]
        is_valid, is_log = functools.reduce(np.logical_and, checks) if checks else None, method.startswith("log")
        if method.endswith(("pdf", "pmf")):
            log_density = self._log_density if is_log else self._precise_log_density
            log = log_density(*self._gamma_arguments_in_float64(z, *shapes)).astype(x.dtype, copy=False)
            log = log if scale is None else log - np.log(scale)
            if not (is_log and self.is_everywhere):
                log = where(self._is_outside(z, *shapes), -math.inf, log)
            log = log if is_valid is None else log + _nan_unless(is_valid)
            return log if is_log else ops.exp(log)
        is_upper, ends = method.endswith("sf"), self._ends(z, *shapes)
        none, whole = (-math.inf, 0.0) if is_log else (0.0, 1.0)
        result = where(ends[is_upper], none, where(ends[not is_upper], whole, self._tail(is_upper, is_log, z, *shapes)))
        return result if is_valid is None else where(is_valid, result, math.nan)
