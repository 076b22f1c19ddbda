"""The compiled function: one trace for each signature of its arguments."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Literal, get_args

from ..core.node import Node
from .arguments import signature
from .executors.choice import Choice
from .trace import Trace

Wanted = Literal["auto", "numpy", "native"]
MOST_TRACES = 64


def compile(f: Callable[..., Any], executor: Wanted = "auto") -> "Compiled":
    """The same function as `f`, traced once per shape and dtype and then replayed.

    What `f` captures is fixed at the trace, so pass data as arguments. Text, booleans, None and functions are
    settings: each value gets a trace of its own. By default the work moves from NumPy to native code once it has
    repaid compiling; `executor="numpy"` or `"native"` settles that at once.
    """
    if not callable(f):
        raise TypeError(f"compile takes a function, not a {type(f).__name__}.")
    if executor not in get_args(Wanted):
        raise ValueError(f"executor is one of {', '.join(map(repr, get_args(Wanted)))}, not {executor!r}.")
    return Compiled(f, executor)


class Compiled:
    def __init__(self, f: Callable[..., Any], wanted: Wanted) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._wanted = f, wanted
        self._traces: dict[Hashable, Trace] = {}
        self._latest: Trace | None = None

    def __call__(self, *args: Any, **options: Any) -> Any:
        data: list[Any] = []
        key = signature(args, data)
        if options:
            key = key, signature([options], data)
        trace = self._traces.get(key)
        if trace is None:
            if any(isinstance(x, Node) for x in data):  # an outer `grad` or `compile` needs the graph itself
                return self._f(*args, **options)
            trace = Trace(self._f, args, options, data, self._wanted)
            # A new dict, so that other threads never see one that is changing.
            self._traces = dict([*self._traces.items(), (key, trace)][-MOST_TRACES:])
        self._latest = trace
        return trace.replay(args, options, data)

    @property
    def executor(self) -> Choice | None:
        """Which executor ran the latest call, and why."""
        return self._latest.choice if self._latest else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._f, self._wanted)

    def __repr__(self) -> str:
        return f"compile({self._f!r})"
