"""Values that arrive later: a traced node has a shape and a dtype, and ops on it only work out the next ones."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from ...core import AbstractValue, Array, Elementwise, Op, Options, Shape, alias
from .node import Node, constant
from .scope import Refusal

NOTHING = np.dtype([])  # an array of these takes no memory, so NumPy can work out shapes for free
MOST_TRIAL_ENTRIES = 50_000_000
KEEP_WHOLE = ("add", "sub", "mul", "neg", "abs", "floor_divide", "remainder", "maximum", "minimum")
UNKNOWN_VALUE = (
    "This value is unknown while the function is traced, so only minigraph's ops can use it. Write "
    "where(condition, a, b) in place of `if`, and value_and_grad in place of backward. Python can act on values under "
    "compile, but not on those of Dask data."
)


class Traced(AbstractValue):
    """The shape and dtype of a value that is not known yet.

    `weak` is the type of a Python number, which takes the dtype of whatever it meets. It is carried as a float.
    """

    __slots__ = ("dtype", "kind", "shape", "weak")

    def __init__(self, shape: Shape, dtype: np.dtype, weak: type | None = None) -> None:
        self.shape, self.dtype, self.weak = shape, dtype, weak
        self.kind: Any = shape, weak or dtype.type

    def result_of(self, op: Op, values: Sequence[Any], options: Options) -> "Traced":
        return abstract_result(op, values, options)

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise Refusal(UNKNOWN_VALUE)

    def __repr__(self) -> str:
        return f"traced {self.dtype} of shape {self.shape}"


NUMBER = Traced((), np.dtype(float))  # the commonest, of which there is only this one


def abstract_result(op: Op, values: Sequence[Any], options: Options) -> Traced:
    """Return the shape and dtype of what `op` gives for these values, without computing it."""
    if isinstance(op, Elementwise):
        return _elementwise_result(op, *[x.kind if type(x) is Traced else _kind(x) for x in values])
    if (op.facts.reduces or not options) and all(type(x) is Traced for x in values):
        with contextlib.suppress(TypeError):  # an option that cannot be hashed
            return _remembered_result(op, tuple(options.items()), *[x.kind for x in values])
    return _array_result(op, values, options)


@functools.lru_cache(maxsize=1024)
def _remembered_result(op: Op, options: tuple[tuple[str, Any], ...], *kinds: tuple[Shape, Any]) -> Traced:
    """Return `abstract_result`, which a loop asks for again in every round."""
    values = [Traced(shape, np.dtype(kind), kind if kind in (int, float) else None) for shape, kind in kinds]
    return _array_result(op, values, dict(options))


def _array_result(op: Op, values: Sequence[Any], options: Options) -> Traced:
    shape = declared_shape(op, [shape_of(x) for x in values], options)
    if shape is None:
        result = np.asarray(trial_result(op, values, options))
        return Traced(result.shape, result.dtype)
    dtype = _dtype(op, values, options)
    return Traced(shape, dtype, float if dtype == np.float64 and all(map(is_weak, values)) else None)


def placeholder(shape: Shape, dtype: np.dtype, weak: type | None = None) -> Node:
    """Return an argument of a function that is being traced."""
    return Node.from_op(None, (), {}, Traced(shape, np.dtype(dtype), weak), False)


def as_traced(value: Array | float) -> Node:
    """Return a known value as a traced one, so that tracing never spreads it into a full-size array."""
    source = constant(value)
    return Node.from_op(alias, (source,), {}, Traced(source.shape, source.dtype), False)


def is_traced(x: Any) -> bool:
    return type(x) is Node and type(x.raw_value) is Traced


def is_weak(value: Any) -> bool:
    return type(value) in (int, float) or (type(value) is Traced and value.weak is not None)


def known_value(x: Any) -> Any:
    """Return the numbers in `x` where they are known. Masks have no gradient, so they need no graph."""
    return x.raw_value if type(x) is Node and type(x.raw_value) is not Traced else x


def may_hold(condition: Any) -> bool:
    """Return whether the condition is true in some entry, or is not known yet."""
    return is_traced(condition) or bool(np.any(known_value(condition)))


def shape_of(x: Any) -> Shape:
    return getattr(x, "shape", ())


def reduced_shape(shape: Shape, axis: Sequence[int], keepdims: bool) -> Shape:
    return tuple(1 if k in axis else n for k, n in enumerate(shape) if keepdims or k not in axis)


def declared_shape(op: Op, shapes: Sequence[Shape], options: Options) -> Shape | None:
    """Return the shape of the result, if the op's declaration tells."""
    if isinstance(op, Elementwise):
        distinct = set(shapes) - {()}
        return np.broadcast_shapes(*distinct) if len(distinct) > 1 else max(shapes)
    if rule := op.facts.shape:
        return tuple(rule(*shapes, **options))
    if op.facts.reduces:
        return reduced_shape(shapes[0], options["axis"], options["keepdims"])
    if op.facts.along:
        return shapes[0]
    if op.facts.view and op.facts.linear:
        return shape_of(op.forward(np.empty(shapes[0], NOTHING), **options))
    return None


def sample_type(value: Any) -> Any:
    """Return the type of one number that NumPy promotes as it would this value."""
    if type(value) in (int, float):
        return type(value)
    return value.weak if is_weak(value) else value.dtype.type


def _dtype(op: Op, values: Sequence[Any], options: Options) -> np.dtype:
    if op.facts.dtype is not None:
        return np.dtype(op.facts.dtype)
    if op.facts.reduces or op.facts.along:
        return np.asarray(op.evaluate([np.ones((1,) * len(values[0].shape), values[0].dtype)], options)).dtype
    data = [x for x, rule in zip(values, op.rules, strict=False) if rule] or values
    return np.result_type(*(sample_type(x)(1) for x in data))


def _kind(value: Array | float) -> Any:
    return shape_of(value), sample_type(value)


@functools.lru_cache(maxsize=4096)
def _elementwise_result(op: Op, *kinds: tuple[Shape, Any]) -> Traced:
    shapes, types = zip(*kinds, strict=True)
    are_weak = {int, float}.issuperset(types)
    dtype = np.asarray(op.evaluate([1.0 if are_weak else kind(1) for kind in types], {})).dtype
    weak = int if float not in types and op.name in KEEP_WHOLE else float
    result = Traced(np.broadcast_shapes(*shapes), dtype, weak if are_weak and dtype == np.float64 else None)
    return NUMBER if result.kind == NUMBER.kind else result


def trial_result(op: Op, values: Sequence[Any], options: Options) -> Any:
    """Return what an op that declares no shape gives for harmless inputs of the right shapes."""
    advice = f"Declare it with shape=lambda *shapes: ..., as {op.name} must be traced here."
    if any(math.prod(shape_of(x)) > MOST_TRIAL_ENTRIES for x in values):
        raise TypeError(f"The shape of {op.name} is unknown, and its input is too large for a trial. {advice}")
    stand_ins = list(_stand_ins(values))
    try:
        return op.evaluate(stand_ins, options)
    except Exception as error:
        raise TypeError(f"The shape of {op.name} is unknown, as a trial raised {error!r}. {advice}") from None


def _stand_ins(values: Sequence[Any]) -> Iterator[Any]:
    """Yield harmless values for the traced ones.

    Entries lie between 0 and 1, and a square matrix is positive definite.
    """
    for x in values:
        if type(x) is not Traced:
            yield x
        elif len(x.shape) > 1 and x.shape[-1] == x.shape[-2]:
            yield np.broadcast_to(np.eye(x.shape[-1]) / 2 + 0.25, x.shape).astype(x.dtype)
        else:
            yield np.linspace(0.25, 0.75, math.prod(x.shape)).reshape(x.shape).astype(x.dtype)
