"""Open the graphs that version 0.1.0 pickled. They name two functions in the core, and ops that have been renamed."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from ..core import node, op
from .spellings import BUILT_IN

RENAMED = {"keep": "masked", "kept": "detach", "kinked": "kink_at"}
REQUIRES_GRAD, HAS_DTYPE = 1, 4  # the bits of a leaf's flags


def _restore_leaf(value: Any, flags: int) -> node.Node:
    value = np.asarray(value) if flags & HAS_DTYPE else value
    return node.make(None, (), {}, node.private(value), bool(flags & REQUIRES_GRAD))


def _built_in(name: str) -> Any:
    return SimpleNamespace(build=BUILT_IN[RENAMED.get(name, name)].record)


vars(node)["_restore_leaf"], vars(op)["_built_in"] = _restore_leaf, _built_in
