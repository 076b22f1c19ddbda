"""The libraries whose functions depend on their arguments alone. Any other code is read, or else is run again."""

from types import FunctionType, ModuleType
from typing import Any

PURE = frozenset(
    [
        *("builtins", "math", "cmath", "operator", "functools", "itertools", "collections", "copy", "contextlib"),
        *("abc", "dataclasses", "enum", "fractions", "inspect", "numbers", "re", "types", "typing"),
        *("logging", "warnings"),  # which only write
        *("minigraph", "numpy", "scipy.special", "scipy.linalg", "scipy.integrate", "scipy.interpolate"),
        *("scipy.signal", "scipy.sparse", "scipy.spatial", "scipy.stats"),
        *("scipy.lib", "scipy.external"),  # with a leading underscore, these hold the helpers of the others
    ]
)
# Their parts that read a file, the time, a source of entropy or any variable at all.
EXCEPTIONS = frozenset(
    [
        *("input", "eval", "exec", "globals", "__import__", "currentframe", "memoryview"),
        *("random", "load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "DataSource", "datetime64"),
        *("qmc", "qmc_quad", "resampling", "sampling", "goodness_of_fit", "sensitivity_analysis", "multicomp"),
        *("distribution_infrastructure", "new_distributions", "load_npz"),
    ]
)


def is_pure(x: Any) -> bool:
    """Return whether a module, a class or a function is known to be pure."""
    parts = _path_to(x)
    return _is_listed(parts) and EXCEPTIONS.isdisjoint(parts)


def is_exception(x: Any) -> bool:
    """Return whether a class or a function is one of the few in a pure library that are not pure."""
    return _is_listed(_path_to(x)) and not is_pure(x)


def _is_listed(parts: list[str]) -> bool:
    return parts[0] in PURE or ".".join(parts[:2]) in PURE


def _path_to(x: Any) -> list[str]:
    if isinstance(x, ModuleType):
        module, name = x.__name__, ""
    elif isinstance(x, FunctionType):  # by its code, since a wrapper takes the name of what it wraps
        module, name = x.__globals__.get("__name__", ""), x.__code__.co_name
    else:
        module, name = x.__module__, x.__name__
    return [*(part.lstrip("_") for part in str(module).split(".")), name]
