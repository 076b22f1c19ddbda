"""The executors. Where the data lives decides which one runs a plan."""

from collections.abc import Callable, Sequence
from typing import Any

from .runner import Choice, Runner

__all__ = ["Choice", "Runner", "runner_for"]


def runner_for(data: Sequence[Any]) -> Callable[..., Runner]:
    return Runner
