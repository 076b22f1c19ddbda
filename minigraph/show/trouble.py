"""Where a NaN or an infinity began, and where a stable form kept one away."""

import numpy as np

from ..core.backprop import as_computed, backprop, walk
from ..core.node import Node
from ..ops import Composite
from ..stable import faults
from ..stable.masks import Masked
from .outline import Box, Outline
from .values import is_finite

VISIBLE = 1e-5  # the smallest relative error that could show in the printed digits


def origins(outline: Outline) -> dict[Box, str]:
    """A few words for each box in which a value or a gradient stopped being finite."""
    owners = {node: box for box in outline.boxes for node in box.folded}
    root, found = outline.root, {}
    for box in outline.boxes:
        if not is_finite(box.node.value) and (box is root or all(is_finite(x.node.value) for x in box.inputs)):
            origin = faults.value_origin(box.node)
            owner = owners.get(origin, box)
            found[owner] = f"{_word(origin.value)} {'in this input' if owner.kind != 'result' else _began(origin)}"
    if is_finite(root.node.value) and (variable := _spoiled_variable(outline)):
        cotangents = backprop(root.node, Masked(np.ones_like(root.node.value)[()]), walk([root.node], as_computed))
        origin = faults.gradient_origin(variable.node, cotangents)
        found.setdefault(owners.get(origin, root), f"{_word(variable.gradient)} in the gradient {_began(origin)}")
    return found


def is_sound(outline: Outline) -> bool:
    """Whether the result and the gradients of the variables are all finite."""
    return is_finite(outline.root.node.value) and not _spoiled_variable(outline)


def overflows(box: Box, outline: Outline) -> bool:
    """Whether the gradient is too large to hold, but a stable form kept that from the variables."""
    return bool(np.isinf(box.gradient).any()) and is_sound(outline)


def _spoiled_variable(outline: Outline) -> Box | None:
    """The first variable whose gradient is not finite."""
    variables = (box for box in outline.boxes if box.kind == "variable" and box.gradient is not None)
    return next((box for box in variables if not is_finite(box.gradient)), None)


def _word(value: np.ndarray) -> str:
    return "NaN" if np.isnan(value).any() else "∞"


def _began(origin: Node) -> str:
    return f"began here, at {origin.op.name}" if origin.op else "began here"


def rescued(box: Box) -> tuple[Node, np.ndarray] | None:
    """The last step of the box where plain arithmetic would have gone wrong, and what it would have given."""
    for node in reversed(box.folded):
        if node.op and node.equivalent is not None and not isinstance(node.op, Composite):
            plain = node.op.evaluate([x._value for x in node.inputs], node.options)
            if is_finite(node.value) and not np.allclose(plain, node.value, rtol=VISIBLE, atol=0):
                return node, plain
    return None
