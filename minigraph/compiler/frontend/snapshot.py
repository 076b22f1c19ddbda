"""What a function had captured when it was traced. The trace holds only while all of that is unchanged."""

import copy
import operator
import pickle
import threading
from collections.abc import Callable
from types import CellType
from typing import Any

import numpy as np

from ... import ops
from ..executors.threads import is_only_thread

MISSING = object()
PLAIN = (int, float, complex, str, bytes, np.number, np.bool_)
SERVICE_THREADS = {thread for thread in threading.enumerate() if thread.daemon}  # at import, such as a notebook's


class Snapshot:
    """The captured values, from before the function ran. `volatility` is a reason to trace it on every call."""

    def __init__(self) -> None:
        self.bindings: list[tuple[Callable[[], Any], Any, str]] = []  # how to read it, what it was, and its name
        self.contents: list[tuple[Callable[[], bool], str]] = []  # whether it is unchanged, and its name
        self.generators: list[tuple[Any, bytes]] = []
        self.drawn: list[tuple[Any, bytes]] = []  # those that the function has drawn from
        self.places: dict[int, tuple[Any, Any, str]] = {}  # each list, namespace and cell, with what it held
        self.volatility: str | None = None
        self.may_draw = False  # whether the function can reach a generator

    @property
    def is_volatile(self) -> bool:
        return bool(self.volatility or self.drawn)

    def change(self) -> str | None:
        """Return what has changed, in words."""
        for read, before, name in self.bindings:
            if (now := read()) is not before and not _is_same(now, before):
                return f"{name} keeps changing"
        for is_unchanged, name in self.contents:
            if not is_unchanged():
                return f"what {name} holds keeps changing"
        return "it draws random numbers" if self.drawn else self.volatility

    def watch(self, read: Callable[[], Any], name: str) -> Any:
        """Return what `read` gives now, which it must go on giving."""
        value = read()
        self.bindings.append((read, value, name))
        return value

    def require(self, is_unchanged: Callable[[], bool], name: str) -> None:
        self.contents.append((is_unchanged, name))

    def watch_items(self, container: Any, name: str) -> None:
        def is_unchanged() -> bool:
            now = list(container)
            return len(now) == len(before) and (all(map(operator.is_, now, before)) or all(map(_is_same, now, before)))

        before = list(container)
        self.require(is_unchanged, name)

    def watch_array(self, x: Any, name: str) -> None:
        """Watch the array's bits, so that a NaN equals itself."""
        if x.nbytes <= 2**16 or x.itemsize not in (1, 2, 4, 8) or type(x) is not np.ndarray:
            shape, saved = x.shape, x.tobytes()
            self.require(lambda: x.shape == shape and x.tobytes() == saved, name)
        else:
            before = x.copy("K").view(f"u{x.itemsize}")
            self.require(lambda: np.array_equal(x.view(before.dtype), before), name)

    def watch_generator(self, generator: Any) -> None:
        self.generators.append((generator, pickle.dumps(generator)))

    def note_draws(self) -> None:
        """Call this after the function has run."""
        self.drawn = [(x, before) for x, before in self.generators if pickle.dumps(x) != before]

    def undo_draws(self) -> None:
        """Put the generators back, so that a run as written can take the place of the traced one.

        If another thread may have drawn from them too, that would repeat its numbers. Then the run gets new ones.
        """
        if is_only_thread(but_for=SERVICE_THREADS):
            for generator, before in self.drawn:
                generator.__setstate__(pickle.loads(before).__reduce__()[2])
        self.drawn = []

    def remember(self, place: Any, name: str) -> None:
        """Note what a place holds, if the function could store a traced value there."""
        if isinstance(place, list | dict | CellType) and id(place) not in self.places:
            self.places[id(place)] = place, cell_contents(place) if type(place) is CellType else copy.copy(place), name

    def undo_traced_stores(self) -> str | None:
        """Put back whatever the function replaced with a traced value, and name one such place."""
        found = None
        for place, before, name in self.places.values():
            if isinstance(place, dict):
                for key in [key for key, x in place.items() if _is_stored(x, before.get(key))]:
                    place.update({key: before[key]}) if key in before else place.pop(key)
                    found = f"{name}[{key!r}]" if name else key
            elif isinstance(place, CellType):
                if _is_stored(cell_contents(place), before):
                    place.cell_contents, found = before, name
            elif _holds_traced(place) and not _holds_traced(before):
                place[:], found = before, name
        return found


def cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _is_same(now: Any, before: Any) -> bool:
    return now is before or (type(now) is type(before) and isinstance(now, PLAIN) and repr(now) == repr(before))


def _is_stored(now: Any, before: Any) -> bool:
    return now is not before and _holds_traced(now)


def _holds_traced(x: Any, depth: int = 3) -> bool:
    if isinstance(x, list | tuple | dict) and depth:
        return any(_holds_traced(item, depth - 1) for item in (x.values() if isinstance(x, dict) else x))
    return ops.is_traced(x)
