"""Spread work over threads, within the limits that the user has set."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

NAME = "minigraph helper"  # of the threads that only ever run native code


@functools.cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers  # type: ignore[no-any-return]


def find_blas_again() -> None:
    _blas.cache_clear()


def allowed_threads() -> int:
    """The cores that we may use, capped as BLAS is by threadpoolctl, by joblib, or by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    requested = os.environ.get("OMP_NUM_THREADS", "")
    limits = [library.num_threads for library in _blas()]
    return max(1, min(cores, int(requested) if requested.isdigit() else cores, *limits))


@contextlib.contextmanager
def blas_on_one_thread() -> Iterator[None]:
    """BLAS has one count for the whole process. So it is left alone if another thread could save the lowered one."""
    is_alone = sum(thread.name != NAME for thread in threading.enumerate()) == 1
    counts = [(library, library.num_threads) for library in _blas() if is_alone]
    try:
        for library, _ in counts:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in counts:
            library.set_num_threads(count)


def started(work: Callable[[], None], daemon: bool = False) -> threading.Thread | None:
    """A thread that runs `work`, or None if Python will start no more, as when it is shutting down."""
    with contextlib.suppress(RuntimeError):
        (thread := threading.Thread(target=work, name=NAME if daemon else None, daemon=daemon)).start()
        return thread
    return None


def in_parallel(work: Callable[[int, threading.Event], Any], count: int, threads: int) -> list[Any]:
    """`work(k, stopped)` for each k below `count`. Threads live only for the call, so a fork has none to lose.

    After an error or Ctrl-C `stopped` is set, and the work should return soon.
    """
    results: list[Any] = [None] * count
    remaining, stopped, errors = iter(range(count)), threading.Event(), list[BaseException]()

    def take_turns() -> None:
        try:
            while not stopped.is_set() and (k := next(remaining, None)) is not None:
                results[k] = work(k, stopped)
        except BaseException as error:
            errors.append(error)
            stopped.set()

    helpers = [started(take_turns) for _ in range(min(threads, count) - 1)]
    try:
        take_turns()
        for helper in filter(None, helpers):
            helper.join()
    finally:
        stopped.set()
    if errors:
        raise errors[0]
    return results
