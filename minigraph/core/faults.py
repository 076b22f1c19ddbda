"""The one warning for a NaN or an infinity, which names the op where it began."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import backprop
from .kinds import Elementwise
from .node import Node, walk

if TYPE_CHECKING:
    from .backprop import Slopes

# Users never type these ops.
SLOPES = {
    "sign": "the slope of abs",
    "step": "the slope of relu, maximum or minimum",
    "kinked": "the slope of max, min or norm",
}


class NotFiniteWarning(RuntimeWarning):
    """A value or a gradient came out NaN or infinite."""


def all_finite(root: Node, variables: Iterable[Node], slopes: Slopes) -> bool:
    return not (_faulty(root.data) or any(_faulty(slopes.at.get(variable, 0.0)) for variable in variables))


def warn_unless_finite(root: Node, variables: Iterable[Node], slopes: Slopes) -> bool:
    """Warn once if the value of `root` or a variable's slope is not finite, and say whether it did."""
    if _faulty(root.data):
        origin = value_origin(root, slopes)
        warn(
            f"The value is {_word(root.data)}. "
            f"That began at {described(origin, origin.data)}, which is {_word(origin.data)}."
        )
        return True
    for variable in variables:
        if _faulty(slope := slopes.at.get(variable, 0.0)):
            origin = gradient_origin(variable, slopes)
            cause = "is on a kink there" if getattr(origin.op, "selects", False) else "has no finite slope there"
            warn(
                f"The gradient{f' of {variable.name}' if variable.name else ''} is {_word(slope)}. "
                f"That began at {described(origin, _spoiled(origin, slopes))}, which {cause}."
            )
            return True
    return False


def warn(message: str) -> None:
    """Warn from the line of the user's code that led here."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("minigraph."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, NotFiniteWarning, stacklevel=depth)


def value_origin(node: Node, slopes: Slopes | None = None) -> Node:
    """Follow a value that is not finite back to a node whose inputs all are."""
    live = slopes.live if slopes else {}
    while sources := [x for x in node.inputs if _faulty(np.where(live.get(x, True), x.data, 0))]:
        node = next((x for x in sources if np.isnan(x.data).any()), sources[0])
    return node


@np.errstate(all="ignore")
def gradient_origin(variable: Node, slopes: Slopes) -> Node:
    """Follow a slope that is not finite up to the op that made it from a finite one."""
    users: dict[Node, list[tuple[Node, int | None]]] = {}
    for user in slopes.at:
        if user.twin is not None:
            users.setdefault(user.twin, []).append((user, None))
        elif user.op is not None:
            for i in backprop.differentiable_inputs(user):
                users.setdefault(user.inputs[i], []).append((user, i))
    node = variable
    while _faulty(slopes.at[node]):
        handed = ((u, slopes.at[u] if i is None else slopes.pulled_back(u, i)[0]) for u, i in users.get(node, []))
        culprit = next((user for user, slope in handed if _faulty(slope)), None)
        if culprit is None:  # each part is finite, and their sum overflowed
            break
        node = culprit
    # Name the op that the user wrote, rather than a step inside its twin.
    written = set(walk([next(iter(slopes.at))]))
    while node not in written:
        node = users[node][0][0]
    return node


def _faulty(value: Any) -> bool:
    return value * 0 != 0 if type(value) is float else not np.isfinite(value).all()


def _word(value: Any) -> str:
    return "NaN" if np.isnan(value).any() else "infinite"


@np.errstate(all="ignore")
def _spoiled(node: Node, slopes: Slopes) -> Any:
    """A slope that is not finite among those that an elementwise node hands on."""
    is_plain = isinstance(node.op, Elementwise) and node.twin is None
    handed = (slopes.pulled_back(node, i)[0] for i in backprop.differentiable_inputs(node)) if is_plain else ()
    return next((slope for slope in handed if _faulty(slope)), None)


def described(node: Node, spoiled: Any = None) -> str:
    """The op and its inputs. Of arrays, it shows the first entry at which `spoiled` is not finite."""
    at: tuple[int, ...] = ()
    if node.shape == np.shape(spoiled) and (node.op is None or isinstance(node.op, Elementwise)):
        at = tuple(np.argwhere(~np.isfinite(spoiled))[0].tolist()) if node.shape else ()
    entry = f", in entry {list(at)}" if at else ""
    if node.op is None or node.op.name == "alias":
        return f"the input {_shown(node, node.shape, at)}{entry}"
    inputs = ", ".join(_shown(x, node.shape, at) for x in node.inputs[:4])
    call = SLOPES.get(node.op.name, f"{node.op.name}({inputs})")
    return f"{node.name} = {call}{entry}" if node.name else call + entry


def _shown(node: Node, shape: tuple[int, ...], at: tuple[int, ...]) -> str:
    value = np.broadcast_to(node.data, shape)[at] if at else node.data
    numbers = np.array2string(np.ravel(value), threshold=6, edgeitems=2, precision=4, separator=", ")
    text = numbers if np.ndim(value) else f"{value:.6g}"
    return f"{node.name} = {text}" if node.name else text
