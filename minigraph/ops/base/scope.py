"""What is running: the user's function under `grad`, `record` or `compile`, or our own work on earlier nodes."""

from __future__ import annotations

import contextlib
import gc
import sys
import traceback
from collections.abc import Mapping
from contextvars import ContextVar
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, Self

from ...core import next_serial
from .advice import advice_on, library_called

if TYPE_CHECKING:
    from .decisions import Decision, Requirement
    from .node import Node

SCOPE: ContextVar[Scope | None] = ContextVar("scope", default=None)
# Rules, rewrites and pictures go back to the nodes up to this serial, and mean the values that those had at the time.
REVISITING = ContextVar("revisiting", default=-1)
FEWER_COLLECTIONS = 500_000  # new objects between two runs of the garbage collector


class Scope:
    """One run of a user's function, as a context. It collects what the graph alone would not show."""

    def __init__(self, kind: Literal["grad", "record", "compile", "solver"]) -> None:
        self.kind, self.outer, self.start = kind, SCOPE.get(), next_serial()
        shared = self.outer if kind in ("grad", "record") else None  # the others keep their decisions to themselves
        self.decisions: list[Decision] = shared.decisions if shared else []
        self.requirements: list[Requirement] = shared.requirements if shared else []
        # What traced nodes hold in the call that is being traced, as far as that has been worked out.
        self.values: dict[Node, Any] = self.outer.values if self.outer else {}
        # Whether the graph will be used at other points, so that choices such as argmax must stay in it.
        self.keeps_choices: bool = kind in ("record", "compile") or bool(shared and shared.keeps_choices)
        self.order: int = (kind == "grad") + (self.outer.order if self.outer else 0)  # of the derivative being taken
        self.fallible: list[Node] = shared.fallible if shared else []  # traced steps that may raise
        self.traced_since: int = self.start if kind == "compile" else shared.traced_since if shared else -1
        self.may_roll: bool = bool(shared and shared.may_roll)  # whether loops are to become scans
        self.refusal: Refusal | None = None
        self.reads_layout = False  # whether it mattered how a traced array lies in memory
        self.has_lent = False  # whether NumPy has been given a node as an array of objects

    def __enter__(self) -> Self:
        self._token = SCOPE.set(self)
        # A loop's nodes all stay alive, so Python's collector would spend a third of the time going over them.
        self._thresholds = gc.get_threshold()
        if 0 < self._thresholds[0] < FEWER_COLLECTIONS:
            gc.set_threshold(FEWER_COLLECTIONS)
        return self

    def __exit__(self, kind: object, error: BaseException | None, frames: TracebackType | None) -> None:
        """Raise the first refusal, even if the function or a library has caught it or put it in other words."""
        SCOPE.reset(self._token)
        if 0 < self._thresholds[0] < FEWER_COLLECTIONS:
            gc.set_threshold(*self._thresholds)
        if self.outer and self.reads_layout:
            self.outer.reads_layout = True
        refusal, self.refusal = self.refusal, None
        if not isinstance(error, Exception | None):
            return
        # SciPy takes an array of nodes without asking, and then fails deep inside with words of its own.
        is_suspect = self.has_lent and isinstance(error, TypeError | AttributeError) and error is not refusal
        if is_suspect and (library := library_called(frame for frame, _ in traceback.walk_tb(frames))):
            raise Refusal(advice_on(library)).with_traceback(frames) from None
        if refusal:
            refusal.note_in_scope()
        if refusal and error is not refusal:
            is_wrapped = error is not None and error.__cause__ is refusal  # as NumPy does with `array[i] = node`
            raise refusal.with_traceback(frames if is_wrapped else refusal.__traceback__) from None


class Refusal(TypeError):
    """Code that NumPy would run, and that cannot be run on nodes. No `except` in that code can hide it."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.note_in_scope()

    def note_in_scope(self) -> None:
        scope = users_scope()
        if scope and scope.refusal is None:
            scope.refusal = self

    def withdraw(self) -> None:
        """Take the refusal back, as there is another way to give NumPy's answer."""
        scope = SCOPE.get()
        if scope and scope.refusal is self:
            scope.refusal = None


class CannotTrace(Refusal):
    """A step that needs values throughout, so that `compile` runs the function as it is written."""


class FaultyGradient(Refusal):
    """Python is about to act on a traced gradient that is not finite. A wide pass may make it finite."""


def users_scope() -> Scope | None:
    """Return the scope of the user's function, unless we are at work on its earlier nodes."""
    scope = SCOPE.get()
    return scope if scope and scope.start > REVISITING.get() else None


def keeps_choices() -> bool:
    scope = users_scope()
    return bool(scope and scope.keeps_choices)


def imports_our_numpy(names: Mapping[str, Any]) -> bool:
    """Return whether a module, given by its names, has imported `minigraph.numpy`."""
    ours = sys.modules.get("minigraph.numpy")
    return ours is not None and any(value is ours for value in names.values())


class revisiting(contextlib.ContextDecorator):
    """Takes each node so far as the version that it is, whatever was assigned to it later."""

    def __enter__(self) -> None:
        self._token = REVISITING.set(next_serial())

    def __exit__(self, *error: object) -> None:
        REVISITING.reset(self._token)

    def _recreate_cm(self) -> Self:
        return type(self)()  # each call of a decorated function needs a token of its own
