"""Augmented assignment. `h -= 1` makes a new node, where NumPy would change the array under all its other names.

So the entries that NumPy would have changed are marked, and a later use of them through another name is refused.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from ..core.node import Node

# Rules and rewrites go back to earlier nodes, and mean the values that those had at the time.
REVISITING = ContextVar("revisiting", default=False)


@contextlib.contextmanager
def revisiting() -> Iterator[None]:
    token = REVISITING.set(True)
    try:
        yield
    finally:
        REVISITING.reset(token)


def note(node: Node, key: Any, value: Any) -> Any:
    if node.notes is None:
        node.notes = {}
    node.notes[key] = value
    return value


def noted(node: Node, key: Any, default: Any = None) -> Any:
    return node.notes.get(key, default) if node.notes else default


def mark_changed(node: Node) -> None:
    _changes(node)[...] = True
    for mask in noted(node, "may share", ()):
        mask[...] = True


def is_changed(node: Node) -> bool:
    if noted(_base(node), "changes") is None:
        return False
    return bool(_changes(node).any()) or any(mask.any() for mask in noted(node, "may share", ()))


def require_unchanged(node: Node) -> None:
    if is_changed(node) and not REVISITING.get():
        raise TypeError(
            f"{node.name or 'This array'} was changed in place, by += or the like, under another name or through a "
            "view. NumPy would show the change here, and a node cannot. Write h = h - 1 for h -= 1, and store the "
            "result where it is needed: hs = [h - 1 for h in hs]."
        )


def _is_view(node: Node) -> bool:
    return node.op is not None and "view" in node.op.facts and len(node.inputs) == 1 and bool(node.shape)


def _base(node: Node) -> Node:
    """The node whose memory this one would share. A view of a view remembers it, so long chains stay cheap."""
    if not _is_view(node):
        return node
    chain = []
    while _is_view(node) and noted(node, "base") is None:
        chain.append(node)
        node = node.inputs[0]
    base: Node = noted(node, "base", node)
    for view in chain[:-1]:
        note(view, "base", base)
    return base


def _changes(node: Node) -> Any:
    """A mask of the changed entries. A view's mask is the same view of its base's, so NumPy finds what overlaps."""
    chain = []
    while _is_view(node) and noted(node, "changes") is None:
        chain.append(node)
        node = node.inputs[0]
    if (mask := noted(node, "changes")) is None:
        is_known = isinstance(node._value, np.ndarray)  # its layout decides whether a reshape copies
        mask = note(node, "changes", np.zeros_like(node._value, bool) if is_known else np.zeros(node.shape, bool))
    for view in reversed(chain):
        seen = view.op.forward(mask, **view.options)
        others = noted(view.inputs[0], "may share", ())
        if seen.size and not np.may_share_memory(seen, mask):  # a copy, made before any change
            seen = np.zeros_like(seen)
            # In another layout it might be a view, and that of a traced array is unknown.
            others = () if isinstance(view._value, np.ndarray) else (*others, mask)
        note(view, "may share", others)
        mask = note(view, "changes", seen)
    return mask
