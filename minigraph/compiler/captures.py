"""What a function can reach by name, other than its arguments. A trace holds only while all of that is unchanged."""

import collections
import copy
import functools
import operator
import os
import pickle
import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import BuiltinMethodType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from .. import ops
from ..core.node import Node
from ..core.op import Op
from .names import is_library, names_read

MISSING = object()
PLAIN = (int, float, complex, str, bytes, np.generic)
NOT_CALLED = ("__init__", "__new__", "__post_init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__")
BY_ANY_NAME = frozenset(["getattr", "vars", "__dict__", "attrgetter", "asdict", "astuple"])
DEEPEST_IN_LIBRARY = 3
CLOCKS = (time.time, time.time_ns, time.perf_counter, time.monotonic, os.urandom)
Watch = tuple[Callable[[], Any], Any, str]  # how to read it, what it was, and its name


class Captures:
    """A snapshot that is taken before the function runs."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.bindings: list[Watch] = []  # compared by identity
        self.contents: list[tuple[Callable[[], bool], str]] = []
        self.generators: list[tuple[Any, bytes]] = [(x, _state(x)) for x in _shared_generators()]
        self.volatility: str | None = None
        _Search(self, roots)

    @property
    def is_volatile(self) -> bool:
        return self.volatility is not None

    def note_effects(self) -> None:
        """Call this after the function has run."""
        if any(_state(generator) != before for generator, before in self.generators):
            self.volatility = "it draws random numbers"

    def change(self) -> str | None:
        """What has changed, in words."""
        for read, before, name in self.bindings:
            if (now := read()) is not before and not (type(now) is type(before) and _is_same(now, before)):
                return f"{name} keeps changing"
        for is_unchanged, name in self.contents:
            if not is_unchanged():
                return f"what {name} holds keeps changing"
        return self.volatility


def _is_same(now: Any, before: Any) -> bool:
    return isinstance(now, PLAIN) and repr(now) == repr(before)


def _shared_generators() -> Iterator[Any]:
    yield random
    if numpys := sys.modules.get("numpy.random"):
        yield numpys.get_bit_generator()


def _state(generator: Any) -> bytes:
    return pickle.dumps(generator.getstate() if hasattr(generator, "getstate") else generator)


def _cell_contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


class _Search:
    """Follows the user's functions, objects and containers. Of an object, only attributes that the code names count."""

    def __init__(self, captures: Captures, roots: Iterable[Any]) -> None:
        self.captures, self.names, self.own_packages = captures, set[str](), set[str]()
        self.pending = collections.deque((root, "the function", 0) for root in roots)
        self.seen: dict[int, Any] = {}
        self.owners: list[tuple[Any, str, set[str]]] = []  # each with the attributes that have been followed
        while self.pending:
            while self.pending:
                value, name, depth = self.pending.popleft()
                if value is not None and not isinstance(value, (*PLAIN, Node)) and id(value) not in self.seen:
                    self.seen[id(value)] = value
                    self._visit(value, name, depth)
            for owner, name, followed in self.owners:
                self._follow_attributes(owner, name, followed)

    def _watch(self, read: Callable[[], Any], name: str, depth: int = 0) -> None:
        self.captures.bindings.append((read, value := read(), name))
        self.pending.append((value, name, depth))

    def _visit(self, x: Any, name: str, depth: int) -> None:
        if isinstance(x, np.ndarray) or hasattr(type(x), "equals"):
            self._watch_table(x, name)
        elif isinstance(x, FunctionType):
            self._visit_function(x)
        elif (cause := self._volatility(x, name)) is not None:
            self.captures.volatility = cause
        elif isinstance(x, random.Random) or (type(x).__module__.startswith("numpy.random") and not callable(x)):
            self.captures.generators.append((x, _state(x)))
        elif isinstance(x, MethodType | BuiltinMethodType):
            self._follow([x.__self__, getattr(x, "__func__", None)], "self")
        elif isinstance(x, functools.partial):
            self._follow([x.func, x.args, x.keywords], "an argument of partial")
        elif isinstance(x, property | functools.cached_property | staticmethod | classmethod):
            self._follow([getattr(x, key, None) for key in ("fget", "func", "__func__")], name)
        elif isinstance(x, ModuleType | type):
            self.owners.append((x, x.__name__, set()))
        else:
            self._visit_object(x, name, depth)

    def _follow(self, values: Iterable[Any], name: str, depth: int = 0) -> None:
        self.pending.extend((value, name, depth) for value in values)

    def _volatility(self, x: Any, name: str) -> str | None:
        if _is_a_clock(x) or isinstance(x, random.SystemRandom):
            return f"{name} gives something new each time"
        return f"it may read from {name}" if isinstance(x, Iterator) and "next" in self.names else None

    def _visit_function(self, f: FunctionType) -> None:
        if not self.own_packages and not is_library(f.__module__, {(f.__module__ or "").partition(".")[0]}):
            self.own_packages.add((f.__module__ or "").partition(".")[0])
        cells = dict(zip(f.__code__.co_freevars, f.__closure__ or (), strict=True))
        if is_library(f.__module__, self.own_packages):  # it may be a wrapper around the user's
            self._follow(map(_cell_contents, cells.values()), f.__name__, DEEPEST_IN_LIBRARY - 1)
            return
        read = names_read(f.__code__)
        self.names |= read.attributes | (read.variables & {*BY_ANY_NAME, "next"})
        if read.may_seed_afresh:
            self.captures.volatility = "it makes a random generator with no fixed seed"
        for name in sorted(read.variables):
            if name in cells:
                self._watch(functools.partial(_cell_contents, cells[name]), name)
            elif name in f.__globals__:
                self._watch(functools.partial(f.__globals__.get, name, MISSING), name)
        self._follow([*(f.__defaults__ or ()), *(f.__kwdefaults__ or {}).values()], f"a default of {f.__name__}")
        self._follow(map(sys.modules.get, read.modules), "a module")
        if vars(f):
            self.owners.append((f, f.__name__, set()))

    def _visit_object(self, x: Any, name: str, depth: int) -> None:
        if isinstance(x, list | set | collections.deque | bytearray | Mapping):
            self.captures.contents.append((_items_check(x), name))
        if isinstance(x, Mapping):
            self.pending.extend((value, f"{name}[{key!r}]", depth) for key, value in x.items())
        elif isinstance(x, list | tuple | set | frozenset | collections.deque):
            self._follow(x, f"an item of {name}", depth)
        if not is_library(type(x).__module__, self.own_packages) or type(x).__name__.endswith("Namespace"):
            self.owners.append((x, name, set()))
        elif hasattr(x, "__wrapped__") and callable(x):
            self._follow([x.__wrapped__], name)
        elif depth < DEEPEST_IN_LIBRARY and not (isinstance(x, Op) and ops.is_built_in(x)) and not _is_a_log(x):
            for key in getattr(x, "__dict__", ()):  # a library's code is not read, so any attribute may count
                self._watch(functools.partial(vars(x).get, key, MISSING), f"{name}.{key}", depth + 1)

    def _follow_attributes(self, owner: Any, name: str, followed: set[str]) -> None:
        if isinstance(owner, ModuleType) and is_library(owner.__name__, self.own_packages):
            self._follow([x for key in self.names - followed if _is_a_clock(x := vars(owner).get(key))], name)
            followed |= self.names
            return
        classes = owner.__mro__ if isinstance(owner, type) else type(owner).__mro__
        spaces = [vars(kind) for kind in classes if not is_library(kind.__module__, self.own_packages)]
        own = {} if isinstance(owner, type) else getattr(owner, "__dict__", {})
        for key in {key for space in (own, *spaces) for key in space} - followed:
            is_special = key.startswith("__") and key.endswith("__")
            is_named = key in self.names or not BY_ANY_NAME.isdisjoint(self.names)
            if (key in NOT_CALLED or isinstance(owner, ModuleType)) if is_special else not is_named:
                continue
            followed.add(key)
            for space in spaces:
                if isinstance(found := space.get(key), MemberDescriptorType):  # a slot
                    self._watch(functools.partial(getattr, owner, key, MISSING), f"{name}.{key}")
                elif key in space and (not is_special or isinstance(found, FunctionType)):
                    self._watch(functools.partial(space.get, key, MISSING), f"{name}.{key}")
            if not is_special and not isinstance(owner, type):
                self._watch(functools.partial(own.get, key, MISSING), f"{name}.{key}")

    def _watch_table(self, x: Any, name: str) -> None:
        if not isinstance(x, np.ndarray):
            before = copy.deepcopy(x)
            self.captures.contents.append((lambda: bool(x.equals(before)), name))
        elif x.dtype == object:
            self.captures.contents.append((_items_check(x.reshape(-1)), name))
            self._follow(x.flat, f"an item of {name}")
        elif _is_writable(x):
            self.captures.contents.append((_array_check(x), name))


def _is_a_clock(x: Any) -> bool:
    return any(x is clock for clock in CLOCKS)


def _is_a_log(x: Any) -> bool:
    return type(x).__module__.partition(".")[0] in ("logging", "tqdm", "rich", "threading", "_io")


def _is_writable(array: Any) -> bool:
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = getattr(array.base, "base", array.base) if not isinstance(array.base, np.ndarray) else array.base
    return isinstance(array, np.ndarray)


def _array_check(x: Any) -> Callable[[], bool]:
    """Bits are compared, so that a NaN equals itself."""
    if x.nbytes <= 2**16 or x.itemsize not in (1, 2, 4, 8) or type(x) is not np.ndarray:
        shape, saved = x.shape, x.tobytes()
        return lambda: x.shape == shape and x.tobytes() == saved
    kind = f"u{x.itemsize}"
    before = x.copy("K").view(kind)
    return lambda: np.array_equal(x.view(kind), before)


def _items_check(x: Any) -> Callable[[], bool]:
    def items() -> list[Any]:
        return [*x, *x.values()] if isinstance(x, Mapping) else list(x)

    def is_unchanged() -> bool:
        now = items()
        if len(now) != len(before):
            return False
        return all(map(operator.is_, now, before)) or all(
            a is b or _is_same(a, b) for a, b in zip(now, before, strict=True)
        )

    before = items()
    return is_unchanged
