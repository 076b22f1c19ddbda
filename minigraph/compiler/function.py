"""The compiled function: one trace for each signature and path, kept while what it captured is unchanged."""

import functools
from collections.abc import Hashable
from types import MethodType
from typing import Any, Literal, get_args

from ..core import Function, Options
from ..ops import Node
from ..pickles import exported, stored
from ..stable import faults
from ..transforms.gradients import own_name
from .executors.runner import ExecutorChoice
from .frontend.arguments import signature
from .frontend.trace import OFF_PATH, Trace

Wanted = Literal["auto", "numpy", "native"]
Paths = tuple[Trace, ...]  # for one signature, the latest first
MOST_TRACES, MOST_INSTANCES, MOST_PATHS = 64, 16, 8
MANY_RETRACES = 5
MANY_PATHS, WORTH_OF_A_HIT = 7, 0.25  # new paths count up, and a call on a known path takes so much off again
PATH_CHANGES = "its `if`, `while`, masks or plain values come out otherwise on call after call"
KEEP_ONE_PATH = "With np.where, np.maximum and the like, the choice is part of one path."


class RetraceWarning(RuntimeWarning):
    """A compiled function is traced again on call after call, which is slower than not compiling it."""


@exported
def compile(f: Function, executor: Wanted = "auto") -> "Compiled":
    """Return the same function as `f`, traced once per shape and dtype and then replayed.

    Each path through its `if` and `while` gets a trace.
    It is traced again when something that it captures has changed, so pass what varies as an argument. Text,
    booleans, None and functions are settings: each value gets a trace of its own. By default the work moves from
    NumPy to native code once it has repaid compiling; `executor="numpy"` or `"native"` settles that at once.
    """
    if not callable(f):
        raise TypeError(f"compile takes a function, not a {type(f).__name__}.")
    if executor not in get_args(Wanted):
        raise ValueError(f"executor is one of {', '.join(map(repr, get_args(Wanted)))}, not {executor!r}.")
    return Compiled(f, executor)


@stored
class Compiled:
    def __init__(self, f: Function, wanted: Wanted) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f, self._wanted = f, wanted
        self._traces: dict[Hashable, Paths] = {}
        self._bound: dict[int, Compiled] = {}
        self._latest: Trace | None = None
        self._retraces, self._new_paths, self._has_warned = 0, 0.0, False

    def __call__(self, *args: Any, **options: Any) -> Any:
        data: list[Any] = []
        key = signature(args, data)
        if options:
            key = key, signature([options], data)
        paths = self._traces.get(key, ())
        for trace in paths:
            if (change := trace.snapshot.change()) is not None:
                self._count_retrace(change)
                return self._trace_and_run(key, (), args, options, data)
            result = trace.replay(args, options, data)
            if result is not OFF_PATH:
                self._latest, self._retraces = trace, 0
                if len(paths) > 1:
                    self._new_paths = max(self._new_paths - WORTH_OF_A_HIT, 0)
                    self._traces[key] = (trace, *(other for other in paths if other is not trace))
                return result
        self._retraces = 0
        return self._trace_and_run(key, paths, args, options, data)

    def _trace_and_run(self, key: Hashable, paths: Paths, args: Any, options: Options, data: list[Any]) -> Any:
        """Trace the path that this call takes, and keep it in front of the other `paths`."""
        if any(type(x) is Node for x in data):  # an outer `grad` or `compile` needs the graph itself
            return self._f(*args, **options)
        keeps_changing = bool(paths) and self._new_paths + 1 > MANY_PATHS
        if keeps_changing:
            self._new_paths, paths = 0.0, ()
            self._warn_once(f"This function runs without compiling, because {PATH_CHANGES}. {KEEP_ONE_PATH}")
        trace = self._latest = Trace(
            self._f, args, options, data, self._wanted, PATH_CHANGES if keeps_changing else None
        )
        result = OFF_PATH if trace.has_failed else trace.replay(args, options, data)
        if result is OFF_PATH:  # a step raised, or rounding has turned a decision
            return trace.run_as_written(args, options)
        self._new_paths += bool(paths)
        # A new dict, so that other threads never see one that is changing.
        self._traces = dict([*self._traces.items(), (key, (trace, *paths)[:MOST_PATHS])][-MOST_TRACES:])
        return result

    def __get__(self, instance: Any, owner: Any = None) -> "Compiled":
        """Return the method of this instance. Each gets its own traces, which capture its attributes."""
        if instance is None:
            return self
        bound = self._bound.get(id(instance)) or Compiled(MethodType(self._f, instance), self._wanted)
        self._bound = dict([*self._bound.items(), (id(instance), bound)][-MOST_INSTANCES:])
        return bound

    def _count_retrace(self, change: str) -> None:
        self._retraces += 1
        if self._retraces == MANY_RETRACES:
            self._warn_once(f"This function is traced again on every call, because {change}. Pass that as an argument.")

    def _warn_once(self, message: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            faults.warn(message, RetraceWarning)

    @property
    def executor(self) -> ExecutorChoice | None:
        """Which executor ran the latest call, and why."""
        return self._latest.choice if self._latest else None

    def __reduce__(self) -> Any:
        return own_name(self) or (Compiled, (self._f, self._wanted))

    def __repr__(self) -> str:
        return f"compile({self._f!r})"
