"""The one warning for a NaN or an infinity, which names the op where it began."""

import inspect
import math
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import ops
from ..core import Array, as_computed, step_on_values, walk
from ..ops import Node

Gradients = dict[Node, Any]

# Users never type these ops.
SLOPES = {
    "sign": "the slope of abs",
    "step": "the slope of relu, maximum or minimum",
    "kink_at": "the slope of max, min or norm",
}


class NotFiniteWarning(RuntimeWarning):
    """A value or a gradient came out NaN or infinite."""


def all_finite(gradients: Iterable[Any]) -> bool:
    return not any(is_faulty(g if type(g) is np.float64 else ops.known_value(ops.dense(g))) for g in gradients)


def is_faulty(value: Array | float) -> bool:
    return not (math.isfinite(value) if isinstance(value, float) else np.isfinite(value).all())


def warn_unless_finite(root: Node, variables: Iterable[Node], gradients: Gradients) -> bool:
    """Warn once if the value of `root` or a variable's slope is not finite, and say whether it did."""
    if is_faulty(root.raw_value):
        origin = value_origin(root, gradients)
        warn(
            f"The value is {_word(root.raw_value)}. "
            f"That began at {describe_step(origin, origin.raw_value)}, which is {_word(origin.raw_value)}."
        )
        return True
    for variable in variables:
        if is_faulty(slope := _at(variable, gradients)):
            origin = gradient_origin(variable, gradients)
            spoiled = _nonfinite_gradient(origin, gradients)
            warn(
                f"The gradient{f' of {variable.name}' if variable.name else ''} is {_word(slope)}. "
                f"That began at {describe_step(origin, spoiled)}, {_cause(origin, gradients)}."
            )
            return True
    return False


def _cause(origin: Node, gradients: Gradients) -> str:
    if is_faulty(_at(origin, gradients)):  # although no step handed it such a gradient
        return "whose gradient has left the range of a float on the way, by underflow or overflow. Try other units"
    is_on_kink = origin.op and origin.op.facts.selects
    return "which is on a kink there" if is_on_kink else "which has no finite slope there"


def warn(message: str, category: type[Warning] = NotFiniteWarning) -> None:
    """Warn from the line of the user's code that led here."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("minigraph.", "contextlib")):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


def value_origin(node: Node, gradients: Gradients | None = None) -> Node:
    """Return the node where a value that is not finite began: the one whose inputs all are finite."""
    live = {x: g.live for x, g in (gradients or {}).items() if getattr(g, "live", None) is not None}
    while sources := [x for x in node.inputs if is_faulty(np.where(live.get(x, True), x.raw_value, 0))]:
        node = next((x for x in sources if np.isnan(x.raw_value).any()), sources[0])
    return node


@np.errstate(all="ignore")
def gradient_origin(variable: Node, gradients: Gradients) -> Node:
    """Return the node whose op made a slope that is not finite from a finite one."""
    users: dict[Node, list[Node]] = {}
    for user in gradients:
        for source in as_computed(user):
            users.setdefault(source, []).append(user)
    node = variable
    while is_faulty(_at(node, gradients)):
        culprits = (user for user in users.get(node, []) if _nonfinite_gradient(user, gradients, node) is not None)
        if (culprit := next(culprits, None)) is None:  # their sum overflowed, or an underflow was found to matter
            break
        node = culprit
    # Name the op that the user wrote, rather than a step inside its equivalent.
    written = set(walk([next(iter(gradients))]))
    while node not in written:
        node = users[node][0]
    return node


def _at(node: Node, gradients: Gradients) -> Any:
    return ops.dense(gradients.get(node, 0.0))


def _word(value: Array | float) -> str:
    return "NaN" if np.isnan(value).any() else "infinite"


@np.errstate(all="ignore")
def _nonfinite_gradient(node: Node, gradients: Gradients, source: Node | None = None) -> Any:
    """Return a gradient that is not finite among those that a node hands on, to this source or to any."""
    if node.op is None:
        return None
    g = gradients[node]
    handed = step_on_values(node, g)
    arrays = (ops.dense(gradient) for x, gradient in handed if source is None or x is source)
    return next(filter(is_faulty, arrays), None)


def describe_step(node: Node, spoiled: Any = None) -> str:
    """Return the op and its inputs in words. Of arrays, it shows the first entry at which `spoiled` is not finite."""
    at: tuple[int, ...] = ()
    if node.shape == np.shape(spoiled) and (node.op is None or isinstance(node.op, ops.Elementwise)):
        at = tuple(np.argwhere(~np.isfinite(spoiled))[0].tolist()) if node.shape else ()
    entry = f", in entry {list(at)}" if at else ""
    if node.op is None or node.op.name == "alias":
        return f"the input {_shown(node, node.shape, at)}{entry}"
    inputs = ", ".join(_shown(x, node.shape, at) for x in node.inputs[:4])
    call = SLOPES.get(node.op.name, f"{node.op.name}({inputs})")
    return f"{node.name} = {call}{entry}" if node.name else call + entry


def _shown(node: Node, shape: tuple[int, ...], at: tuple[int, ...]) -> str:
    value = np.broadcast_to(node.raw_value, shape)[at] if at else node.raw_value
    numbers = np.array2string(np.ravel(value), threshold=6, edgeitems=2, precision=4, separator=", ")
    text = numbers if np.ndim(value) else f"{value:.6g}"
    return f"{node.name} = {text}" if node.name else text
