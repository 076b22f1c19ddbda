"""The one warning for a NaN or an infinity, which names the op where it began."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import backprop
from .node import Node, walk

if TYPE_CHECKING:
    from .backprop import Slopes


class NotFiniteWarning(RuntimeWarning):
    """A value or a gradient came out NaN or infinite."""


def all_finite(root: Node, variables: Iterable[Node], slopes: Slopes) -> bool:
    return not (_faulty(root.data) or any(_faulty(slopes.at.get(variable, 0.0)) for variable in variables))


def warn_unless_finite(root: Node, variables: Iterable[Node], slopes: Slopes) -> bool:
    """Warn once if the value of `root` or a variable's slope is not finite, and say whether it did."""
    if _faulty(root.data):
        origin = value_origin(root, slopes)
        warn(f"The value is {_word(root.data)}. That began at {described(origin)}, which is {_word(origin.data)}.")
        return True
    for variable in variables:
        if _faulty(slope := slopes.at.get(variable, 0.0)):
            origin = gradient_origin(variable, slopes)
            cause = "is on a kink there" if getattr(origin.op, "selects", False) else "has no finite slope there"
            warn(
                f"The gradient{f' of {variable.name}' if variable.name else ''} is {_word(slope)}. "
                f"That began at {described(origin)}, which {cause}."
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


def described(node: Node) -> str:
    if node.op is None or node.op.name == "alias":
        return f"the input {_shown(node)}"
    call = f"{node.op.name}({', '.join(map(_shown, node.inputs[:4]))})"
    return f"{node.name} = {call}" if node.name else call


def _shown(node: Node) -> str:
    numbers = np.array2string(np.ravel(node.data), threshold=6, edgeitems=2, precision=4, separator=", ")
    text = numbers if node.shape else f"{node.data:.6g}"
    return f"{node.name} = {text}" if node.name else text
