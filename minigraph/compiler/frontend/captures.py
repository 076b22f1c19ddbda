"""The search for what a function can reach, other than its arguments.

Data is watched, and code in Python is read for what it reaches in turn. Anything else must be known to be pure, or the
function is *volatile*, and is traced on every call.
"""

import array
import collections
import contextvars
import copy
import gc
import inspect
import logging
import mmap
import operator
import random
import sys
import types
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import filterfalse
from types import CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...core import Op
from ...ops import Node
from .bytecode import names_read
from .purity import is_exception, is_pure
from .snapshot import MISSING, PLAIN, Snapshot, cell_contents

CONTAINERS = (list, set, collections.deque, bytearray, array.array, dict)
METHODS = (types.MethodType, types.BuiltinMethodType, types.MethodWrapperType)
IN_C = (types.BuiltinFunctionType, types.MethodDescriptorType, types.WrapperDescriptorType, GetSetDescriptorType)
CONSTRUCTORS, NOT_CALLED = ("__init__", "__new__", "__post_init__"), ("__repr__", "__setattr__", "__delattr__")
BY_ANY_NAME = frozenset(["getattr", "hasattr", "vars", "__dict__", "attrgetter", "methodcaller", "asdict", "astuple"])
EMPTY_BASES = ("builtins", "abc", "typing", "types")  # their classes read no attribute of a subclass
MOST_FUNCTIONS = 300  # that are read. More is a whole library, and watching that would cost more than tracing
FEW_FUNCTIONS = 20  # of a volatile function, whose nearest helpers still tell where it may store


def take_snapshot(roots: Iterable[Any]) -> Snapshot:
    return _Search(roots).snapshot


class _Attributes(NamedTuple):
    """The attributes of an object that no code has named so far."""

    keys: set[str]
    read: Callable[[str, Any], Any]
    owner: str
    open_to_getattr: bool = True  # whether code that reads attributes by any name makes them all count


class _Search:
    """Follows functions, objects and containers. Of an object, only the attributes that some code names count."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.snapshot, self.names = Snapshot(), set[str]()
        self.pending = collections.deque((root, "the function") for root in roots)
        self.unnamed: list[_Attributes] = []
        self.compared: dict[int, int] = {}  # how many of those have been compared with so many names
        self.classes: set[tuple[int, tuple[str, ...]]] = set()
        self.functions_read, self.has_table = 0, False
        # NumPy's own generator, which `norm.rvs()` draws from when it is given no other.
        self.snapshot.watch_generator(np.random.rand.__self__)  # type: ignore[attr-defined]
        seen: dict[int, Any] = {}
        while self.pending:
            value, name = self.pending.popleft()
            if type(value) not in (*PLAIN, CodeType, NoneType) and id(value) not in seen:
                seen[id(value)] = value
                self._visit(value, name)
            if not self.pending and not self._has_read_enough():
                self._watch_named_attributes()
        self.snapshot.may_draw |= not self.names.isdisjoint(["rvs", "resample"])
        if self.has_table and not self.names.isdisjoint(["query", "eval"]):
            self._give_up("a table's query may read any variable")

    def _watch(self, read: Callable[[], Any], name: str) -> None:
        self.pending.append((self.snapshot.watch(read, name), name))

    def _follow(self, values: Iterable[Any], name: str) -> None:
        self.pending.extend((value, name) for value in values)

    def _give_up(self, cause: str) -> None:
        self.snapshot.volatility = self.snapshot.volatility or cause

    def _has_read_enough(self) -> bool:
        return self.functions_read > (FEW_FUNCTIONS if self.snapshot.volatility else MOST_FUNCTIONS)

    def _visit(self, x: Any, name: str) -> None:
        if type(x) is Node:  # of which only the latest version and the gradient can change
            self.snapshot.watch(partial(ops.as_node, x), name)
            self.unnamed.append(_Attributes({"grad", "inputs"}, partial(getattr, x), name, open_to_getattr=False))
        elif isinstance(x, np.ndarray | np.void) or str(type(x).__module__).startswith(("pandas", "polars")):
            self._visit_table(x, name)
        elif _is_generator(x):
            self.snapshot.may_draw |= not name.endswith("._random_state")  # which each of SciPy's distributions has
            self.snapshot.watch_generator(x.bit_generator if isinstance(x, np.random.Generator) else x)
        elif isinstance(x, contextvars.ContextVar | weakref.ref):
            self._watch(x if callable(x) else partial(x.get, MISSING), name)
        elif isinstance(x, METHODS) and not isinstance(x.__self__, ModuleType | None | type):
            self._follow([x.__self__, None if _is_generator(x.__self__) else _function_of(x)], name)
        elif _is_opaque(x):
            self._give_up(f"{name} may give something new each time")
        elif isinstance(x, FunctionType):
            self._visit_function(x)
        elif isinstance(x, ModuleType):
            self._visit_namespace(x, name)
        elif isinstance(x, type):
            self._visit_classes(x, name)
        elif not isinstance(x, IN_C):
            self._visit_object(x, name)

    def _visit_function(self, f: Any) -> None:
        cells = dict(zip(f.__code__.co_freevars, f.__closure__ or (), strict=True))
        if is_pure(f):
            self._follow(map(cell_contents, cells.values()), f.__name__)  # it may be a wrapper around the user's
            return
        self.functions_read += 1
        if self._has_read_enough():
            self._give_up("it reaches too much code to watch")
            return
        read = names_read(f.__code__)
        if not read.texts.isdisjoint(["now", "today"]):
            self._give_up(f"{f.__name__} may read the time")
        self.names |= read.attributes | BY_ANY_NAME.intersection(read.paths)
        if "type" in read.paths or "__class__" in read.attributes or "cls" in f.__code__.co_varnames:
            self.names.update(CONSTRUCTORS)  # it may make another of an object's kind
        for name, paths in read.paths.items():
            cell = cells.get(name)
            self.snapshot.remember(cell, name)
            look_up = partial(cell_contents, cell) if cell else partial(f.__globals__.get, name, MISSING)
            value = self.snapshot.watch(look_up, name)
            for path in paths:
                self._follow_path(f.__builtins__.get(name) if value is MISSING else value, name, path)
        self.snapshot.remember(f.__globals__, "")
        for part in ("__code__", "__defaults__", "__kwdefaults__"):  # which reloading a module replaces
            self._watch(partial(getattr, f, part), f.__name__)
        for module in read.modules:
            if module not in sys.modules:
                self._give_up(f"{f.__name__} imports a module that has not been read")
            self._follow(map(sys.modules.get, [module, module.partition(".")[0]]), module)
        self._visit_namespace(f, f.__name__)
        self.unnamed.append(_Attributes({"__name__"}, partial(getattr, f), f.__name__))

    def _follow_path(self, value: Any, name: str, path: tuple[str, ...]) -> None:
        """Follow np.linalg.inv straight to that function, so that the rest of NumPy does not count."""
        for key in path:
            if _is_pure_module(value):
                value, name = getattr(value, key, None), f"{name}.{key}"
        if isinstance(value, ModuleType) and "__getattr__" in vars(value) and set(path[:1]) - vars(value).keys():
            self._give_up(f"{name} makes up its attributes")
        self.pending.append((value, name))

    def _visit_object(self, x: Any, name: str) -> None:
        if isinstance(x, operator.attrgetter | operator.methodcaller):
            self.names.add("getattr")
        if isinstance(x, CONTAINERS):
            self.snapshot.watch_items(x, name)
            self.snapshot.remember(x, name)
        if isinstance(x, dict):
            self.snapshot.watch_items(x.values(), name)
            self.pending.extend((value, f"{name}[{key!r}]") for key, value in x.items())
        if isinstance(x, list | tuple | set | frozenset | collections.deque):
            self._follow(x, f"an item of {name}")
        if not is_pure(type(x)) or type(x).__name__.endswith("Namespace"):
            self.snapshot.watch(partial(type, x), name)
            self.snapshot.watch(partial(getattr, x, "__dict__", None), name)
            self._visit_classes(x, name)
        elif hasattr(x, "__wrapped__") and callable(x) and not hasattr(x, "cache_info"):
            self._follow([x.__wrapped__], name)
        elif not (isinstance(x, Op) and ops.is_built_in(x)) and not isinstance(x, logging.Logger):
            self._visit_library_object(x, name)

    def _visit_library_object(self, x: Any, name: str) -> None:
        """Watch all that the object holds, since a pure library's code is not read. What it adds later is a cache."""
        own = getattr(x, "__dict__", {})
        for key in {*own, *_slots(type(x))}:
            read = partial(own.get, key, MISSING) if key in own else partial(getattr, x, key, MISSING)
            if not _is_pure_module(read()):  # as NumPy is, which SciPy's objects keep for their own use
                self._watch(read, f"{name}.{key}")
        self._follow((held for held in gc.get_referents(x) if held is not own and not _is_pure_module(held)), name)

    def _visit_classes(self, owner: Any, name: str) -> None:
        """Visit a class and its bases, or an object and its classes."""
        kind, idle = (owner, NOT_CALLED) if isinstance(owner, type) else (type(owner), NOT_CALLED + CONSTRUCTORS)
        first = len(self.unnamed)
        if kind is not owner:
            self._visit_namespace(owner, name)
            self.unnamed.append(_Attributes(_slots(kind), partial(getattr, owner), name))
        for base in filterfalse(is_pure, kind.__mro__):
            if (id(base), idle) in self.classes:
                continue
            self.classes.add((id(base), idle))
            self._visit_namespace(base, name)
            for key, x in vars(base).items():  # code calls a special method without naming it
                if _is_special(key) and key not in idle and (callable(x) or inspect.isroutine(x)):
                    self._watch(partial(vars(base).get, key), f"{name}.{key}")
        if any(is_pure(base) and base.__module__ not in EMPTY_BASES for base in kind.__mro__):
            for attributes in self.unnamed[first:]:  # the library's code may name any
                self.names.update(filterfalse(_is_special, attributes.keys))
        self._follow([type(kind)], name)

    def _visit_namespace(self, owner: Any, name: str) -> None:
        """Note the attributes that the object holds itself. One that appears later may hide the class's."""
        space = getattr(owner, "__dict__", {})
        known, is_own = set(space), not _is_pure_module(owner)
        keys = {key for key, x in space.items() if not isinstance(x, MemberDescriptorType | GetSetDescriptorType)}
        self.unnamed.append(_Attributes(keys, space.get, name, open_to_getattr=is_own))

        def has_gained_none() -> bool:
            return space.keys() <= known or not any(_is_special(x) or self._is_named(x) for x in space.keys() - known)

        if is_own:
            self.snapshot.require(has_gained_none, name)
            self.snapshot.remember(space, "")

    def _watch_named_attributes(self) -> None:
        first = self.compared.get(len(self.names), 0)
        self.compared[len(self.names)] = len(self.unnamed)
        for keys, read, owner, open_to_getattr in self.unnamed[first:]:
            for key in [*filter(self._is_named, keys)] if open_to_getattr else keys & self.names:
                keys.remove(key)
                self._watch(partial(read, key, MISSING), f"{owner}.{key}")

    def _is_named(self, key: str) -> bool:
        """Return whether the code may read this attribute. With `getattr` or the like, it may read any ordinary one."""
        return key in self.names or not (BY_ANY_NAME.isdisjoint(self.names) or _is_special(key))

    def _visit_table(self, x: Any, name: str) -> None:
        if isinstance(x, np.ndarray) and x.dtype == object:
            self.snapshot.watch_items(x.reshape(-1), name)
            self._follow(x.flat, f"an item of {name}")
        elif isinstance(x, np.ndarray | np.void) and not _is_mapped(x):
            self.snapshot.watch_array(x, name)
            if hasattr(x, "__dict__"):  # a subclass
                self._visit_object(x, name)
        elif hasattr(type(x), "equals"):
            self.has_table = True
            self.snapshot.require(partial(x.equals, copy.deepcopy(x)), name)
            self._watch(partial(getattr, x, "attrs", None), f"{name}.attrs")
            if type(x).__name__ == "Series":  # whose name `equals` leaves out
                self._watch(partial(getattr, x, "name"), f"{name}.name")
        else:
            self._give_up(f"{name} cannot be compared with a copy")


def _is_pure_module(x: Any) -> bool:
    return isinstance(x, ModuleType) and is_pure(x)


def _is_generator(x: Any) -> bool:
    is_numpys = str(type(x).__module__).startswith("numpy.random") and not callable(x)
    return is_numpys or type(x) is random.Random


def _function_of(method: Any) -> Any:
    return getattr(method, "__func__", None) or getattr(type(method.__self__), method.__name__, None)


def _is_opaque(x: Any) -> bool:
    """Return whether x may give something new each time, by means that cannot be read or watched."""
    if isinstance(x, IN_C):
        owner = getattr(x, "__objclass__", None) or x.__self__  # type: ignore[union-attr]
        return not is_pure(owner if isinstance(owner, type) else x)
    return isinstance(x, Iterator) or is_exception(x if isinstance(x, type | FunctionType) else type(x))


def _is_mapped(x: Any) -> bool:
    """Return whether the array lies in a file, which may be too large to copy."""
    while isinstance(x, np.ndarray):
        x = x.base
    return isinstance(x, mmap.mmap)


def _slots(kind: type) -> set[str]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return {key for key, x in members if isinstance(x, MemberDescriptorType) and not _is_special(key)}


def _is_special(key: str) -> bool:
    return key[:2] == key[-2:] == "__"
