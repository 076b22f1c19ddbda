"""What NumPy or SciPy calls an op. It is read from the op's declaration, so a new op needs nothing here."""

import importlib
from collections.abc import Iterator
from typing import Any

from .. import ops
from ..core.node import SPELLINGS, Node
from .formula import Call

MODULES = {"numpy": "np", "numpy.linalg": "np.linalg", "scipy.special": "scipy.special", "scipy.linalg": "scipy.linalg"}
# How a function takes the op's inputs, and its options.
Spelling = tuple[str, bool, dict[str, Any]]


def spelling(f: Call) -> Spelling | None:
    """The function's name, whether it takes its inputs as one list, and the options to give it."""
    options = {key: value for key, value in f.options.items() if not isinstance(f.op, ops.MultiOp) or key != "result"}
    kernel = f.op.all_results if isinstance(f.op, ops.MultiOp) else f.op.forward
    for name, function in _called(getattr(kernel, "__name__", "")):
        if function is kernel:
            return name, False, options
    for name, function in _called(f.op.name):
        for is_listed in (False, True):
            if _comes_back(f, function, is_listed, options):
                return name, is_listed, _fewest(f, function, is_listed, options)
    return None


def _called(name: str) -> Iterator[tuple[str, Any]]:
    for module, prefix in MODULES.items() if name.isidentifier() and not name.startswith("_") else ():
        try:
            members = vars(importlib.import_module(module))
        except ImportError:
            continue
        if name in members:
            yield f"{prefix}.{name}", members[name]


def _comes_back(f: Call, function: Any, is_listed: bool, options: dict[str, Any]) -> bool:
    """Whether the function, on nodes, records this very op. Then the two mean the same."""
    if function not in SPELLINGS and f"special.{f.op.name}" not in SPELLINGS:
        return False
    inputs = [ops.placeholder(arg.shape, ops.FLOAT64) for arg in f.args]
    try:
        found = function(inputs, **options) if is_listed else function(*inputs, **options)
        found = found[f.options["result"]] if isinstance(f.op, ops.MultiOp) else found
    except (TypeError, ValueError, IndexError):
        return False
    is_same_op = isinstance(found, Node) and found.op is f.op and found.options == f.options
    return is_same_op and list(map(id, found.inputs)) == list(map(id, inputs))


def _fewest(f: Call, function: Any, is_listed: bool, options: dict[str, Any]) -> dict[str, Any]:
    """The options, less those that have their default."""
    for key in list(options):
        rest = {other: value for other, value in options.items() if other != key}
        if _comes_back(f, function, is_listed, rest):
            options = rest
    return options
