"""Follows a run of the user's code, to see which call makes each node and which variables hold it.

It listens on Python's profile hook. That needs no source text, so it works in the REPL, and it leaves the trace hook to
debuggers and coverage. A variable is overwritten only after its new value was computed by a call of some op. So a look
at the variables before each call, and one at the return, misses no step.
"""

import inspect
import itertools
import sys
from bisect import bisect_right
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import numpy as np

from ..core import Function, Options, next_serial
from ..ops import Node, annotate, notes_of
from ..ops.base.decisions import is_literal
from ..ops.base.views import base_of, current, latest_if_made
from .calls import RecordedCall
from .naming import Holding, Rank
from .whole_numbers import Carrier, node_of

LIBRARIES = {"minigraph", "numpy", "scipy", "pandas", "sklearn", "sympy", *sys.stdlib_module_names}
COMPREHENSIONS = ("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>")
MAX_NOTED = 1000  # items of one argument, so that passing a long list to each step of a loop stays linear


@dataclass
class _Scope:
    """A frame of the user's code that is running."""

    frame: FrameType
    call: RecordedCall
    depth: int
    start: int  # nodes with a lower serial were made before it
    given: dict[str, Any]  # its parameters, as it got them
    seen: set[Node] = field(default_factory=set)


class Watcher:
    def __init__(self, items: Container[Node]) -> None:
        """Start to watch. `items` are arguments that a variable may give a better name, as `W, b = parameters` does."""
        self.holdings: list[Holding] = []
        self.aliases: dict[str, tuple[int, ...]] = {}  # the serial of each argument that has another name, as in A0 = X
        self._items = items
        self._scopes: list[_Scope] = []
        self._start = next_serial()
        self._switches: list[tuple[int, RecordedCall | None]] = [
            (self._start, None)
        ]  # from each serial on, who was running
        self._is_heard = False
        self._codes: dict[int, CodeType] = {}  # by identity, as a code object is slow to hash
        self._iterated: set[int] = set()

    def run(self, f: Function, args: Sequence[Any], options: Options) -> Any:
        self._profiler: Any = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            _constant(None)  # any call will do, to see whether the hook is heard
            return f(*args, **options) if self._is_heard else _at_a_prompt(lambda: f(*args, **options))
        finally:
            sys.setprofile(self._profiler if callable(self._profiler) else None)
            if enable := getattr(self._profiler, "enable", None):  # cProfile, before Python 3.12
                enable()
            self._scopes.clear()

    def attribute(self, nodes: Sequence[Node], families: dict[str, tuple[int, ...]]) -> None:
        """Fill in `.call` on the nodes that the run made."""
        for _, call in self._switches:
            if call and not call.parent:
                taken = {node.name for node in nodes}
                call.families = {name: x for name, x in self.aliases.items() if name not in taken} | families
                call.codes, call.iterated = frozenset(self._codes.values()), frozenset(self._iterated)
        serials = [serial for serial, _ in self._switches]
        for node in nodes:
            if node.serial > self._start:
                annotate(node).call = self._switches[bisect_right(serials, node.serial) - 1][1]

    def _on_event(self, frame: FrameType, event: str, result: Any) -> None:
        if callable(self._profiler):
            self._profiler(frame, event, result)
        scope = self._scopes[-1] if self._scopes else None
        if event == "call":
            self._is_heard = True
            if scope and frame.f_back is scope.frame:
                self._look(scope)
            if str(frame.f_globals.get("__name__")).partition(".")[0] not in LIBRARIES:
                self._enter(frame, scope)
            elif frame.f_code is Node.__iter__.__code__:
                self._iterated.add(frame.f_locals["self"].serial)
        elif event == "return" and scope and frame is scope.frame:
            self._leave(scope, result)

    def _enter(self, frame: FrameType, caller: _Scope | None) -> None:
        code, variables = frame.f_code, frame.f_locals
        self._codes[id(code)] = code
        if code.co_name in COMPREHENSIONS:
            return
        starred = bool(code.co_flags & inspect.CO_VARARGS) + bool(code.co_flags & inspect.CO_VARKEYWORDS)
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
        given = {name: variables[name] for name in names if name in variables}
        start = next_serial()
        if caller:
            self._look(caller)
        if caller and (code.co_name == "<lambda>" or code.co_flags & inspect.CO_GENERATOR):
            call = caller.call
        else:
            held = {name: _nodes_in(value) for name, value in given.items()}
            call = RecordedCall(
                code, caller.call if caller else None, {name: nodes for name, nodes in held.items() if nodes}
            )
            self._switches.append((start, call))
        self._scopes.append(_Scope(frame, call, len(self._scopes), start, given))

    def _look(self, scope: _Scope) -> None:
        for name, value in scope.frame.f_locals.items():
            if (node := _version_of(value)) is not None and node not in scope.seen and name.strip("_"):
                scope.seen.add(node)
                is_own = node.serial > scope.start or (node in self._items and scope.given.get(name) is not value)
                self._hold(node, name, Rank.VARIABLE if is_own else Rank.PASSED, scope)

    def _leave(self, scope: _Scope, result: Any) -> None:
        for node in map(node_of, itertools.islice(_items(result), MAX_NOTED)):
            if node is not None and base_of(node).serial > scope.start:  # an array that this call has made and filled
                current(node)
        self._look(scope)
        frame, call = scope.frame, scope.call
        self._scopes.pop()
        variables = dict(frame.f_locals)
        for name, value in variables.items():
            if not self._scopes:
                self._note_aliases(value if type(value) is dict else {name: value})
            if name == "self" and hasattr(value, "__dict__"):
                self._look_inside(name, vars(value), scope)
            elif not self._scopes or (scope.given.get(name) is not value and name not in frame.f_code.co_freevars):
                # Only its owner searches a container, or a loop would take quadratic time.
                self._look_inside(name, value, scope)
        if not self._scopes or self._scopes[-1].call is not call:
            call.results = frozenset(node.serial for node in _nodes_in(result))
            used = {name: frame.f_globals.get(name) for name in frame.f_code.co_names} | variables
            call.constants = {name: plain for name, value in used.items() if (plain := _constant(value)) is not None}
            self._switches.append((next_serial(), call.parent))

    def _note_aliases(self, names: dict[Any, Any]) -> None:
        for name, value in names.items():
            if isinstance(name, str) and type(value) is Node and value.serial < self._start:
                self.aliases.setdefault(name, (value.serial,))

    def _look_inside(self, name: str, container: Any, scope: _Scope) -> None:
        """Note the steps that are kept as cache["Z1"], self.z or hs[t]."""
        if not isinstance(container, dict | list):
            return
        for key, item in container.items() if isinstance(container, dict) else enumerate(container):
            if type(item) is Node and (node := latest_if_made(item)) is not None and node.serial > scope.start:
                if isinstance(key, str) and key:
                    self._hold(node, key, Rank.VARIABLE, scope)
                elif isinstance(key, int) and key >= 0:
                    self._hold(node, name, Rank.ITEM, scope, key)

    def _hold(self, node: Node, name: str, rank: Rank, scope: _Scope, position: int | None = None) -> None:
        # In plain NumPy a constant array that the function makes is no step either.
        is_numpys = is_literal(node) and (
            rank == Rank.PASSED or notes_of(node).is_buffer or notes_of(node).window is not None
        )
        if (node.serial > self._start and not is_numpys) or node in self._items:
            self.holdings.append(Holding(node, name, rank, scope.depth, position))


def _at_a_prompt(run: Callable[[], Any]) -> Any:
    """Call `run` with hooks switched on.

    A debugger's prompt runs inside the trace hook, where Python silences the profile hook too.
    """

    def heard() -> Any:
        sys.setprofile(sys.getprofile())
        return run()

    debugger = sys.gettrace()
    sys.settrace(None)
    try:
        return sys.call_tracing(heard, ())
    finally:
        sys.settrace(debugger)


def _version_of(value: Any) -> Node | None:
    node = node_of(value)
    return None if node is None else latest_if_made(node)


def _nodes_in(value: Any) -> tuple[Node, ...]:
    found = map(_version_of, itertools.islice(_items(value), MAX_NOTED))
    return tuple(dict.fromkeys(node for node in found if node is not None))


def _items(value: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple) and depth < 8:  # a list may hold itself
        for branch in value.values() if isinstance(value, dict) else value:
            yield from _items(branch, depth + 1)
    else:
        yield value


def _constant(value: Any) -> Any:
    if type(value) is Node:
        return value.raw_value if notes_of(value).is_buffer and latest_if_made(value) is value else None
    if isinstance(value, Carrier):
        return value.number
    if isinstance(value, int | float | np.number) or (isinstance(value, np.ndarray) and value.dtype.kind in "iufb"):
        return value
    return None
