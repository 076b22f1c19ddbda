"""A function's signature is its declaration. The annotations tell arrays from options, here and to the tests."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import numpy as np

from ..core.node import Node
from .intake import as_node
from .kinds import Composite
from .spellings import Unsupported, refuse_options, spells

# These become inputs of the op, so they may be nodes, and may be traced.
Array = Annotated[Any, "numbers"]
Increasing = Annotated[Any, "a sorted vector"]
Indices = Annotated[Any, "positions"]
Mask = Annotated[Any, "truths"]
# These decide the shape of the result, so their values must be known.
Counts = Annotated[Any, "one whole number or several"]
Axis = Annotated[Any, "one axis"]
Axes = Annotated[Any, "one axis or several"]
DType = Annotated[Any, "a dtype"]
Arrays = Sequence[Array]

INPUTS = (Array, Increasing, Indices, Mask)
LONGEST_OPTION = 16  # more counts than this go in as an input, as an option is printed in full
F = TypeVar("F", bound=Callable[..., Any])


def composed(*spellings: Any, in_formulas: bool = True, view: bool = False) -> Callable[[F], F]:
    """Declare one of NumPy's functions, written in other ops. It gets nodes for its arrays, and keeps its name.

    view: NumPy's result shares memory with its one input.
    """

    def declare(expand: F) -> F:
        signature = inspect.signature(expand)
        kinds = {name: p.annotation for name, p in signature.parameters.items() if p.annotation in (*INPUTS, Counts)}

        def forward(*inputs: Any, **options: Any) -> Any:
            is_plain = type(inputs[0]) is not Node
            if view and is_plain:
                return spellings[0](*inputs, **options)
            given = zip((name for name in kinds if name not in options), map(as_node, inputs), strict=False)
            result = expand(**{name: x.value if kinds[name] == Counts else x for name, x in given}, **options)
            return as_node(result).value if is_plain else result

        facts: Any = {"view": True} if view else {}
        op = Composite(expand.__name__.lstrip("_"), forward, integers=True, **facts)

        @functools.wraps(expand)
        def spelled(*args: Any, **keywords: Any) -> Any:
            stated = signature.bind(*args, **keywords).arguments
            refuse_options(out=stated.pop("out", None))
            inputs: list[Node] = []
            options: dict[str, Any] = {}
            skipped: dict[str, Any] = {}
            for name, kind in kinds.items():
                value = stated.pop(name, signature.parameters[name].default)
                if kind == Counts and np.size(value) <= LONGEST_OPTION:
                    options[name] = as_option(name, value)
                elif value is signature.parameters[name].default:
                    skipped[name] = value
                else:  # `forward` counts the inputs off, so it must be told of any gap before this one
                    inputs.append(as_node(value))
                    options |= skipped
            return op(*inputs, **options, **{name: as_option(name, value) for name, value in stated.items()})

        return spells(*spellings, in_formulas=in_formulas)(spelled)  # type: ignore[return-value]

    return declare


def as_option(name: str, value: Any) -> Any:
    """A plain value, which prints well and compares with ==."""
    if isinstance(value, Node):
        if value.requires_grad:
            raise Unsupported(f"minigraph has no slope in {name}=. Pass plain numbers there, or node.detach().")
        value = as_node(value).value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return tuple(as_option(name, part) for part in value)
    return np.dtype(value).name if name == "dtype" and value is not None else value


def one_of(name: str, value: Any, *choices: Any) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, and is {value!r}.")
