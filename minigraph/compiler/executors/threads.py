"""Spread blocks of rows over threads, within the limits that the user has set."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")


class _Blas:
    """BLAS has one thread count for the whole process, so callers share one hold on it."""

    def __init__(self) -> None:
        self.lock, self.holders = threading.Lock(), 0
        self.counts: list[int] = []

    @functools.cached_property
    def libraries(self) -> list[Any]:
        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def users_limits(self) -> list[int]:
        with self.lock:
            return self.counts if self.holders else [library.num_threads for library in self.libraries]

    @contextlib.contextmanager
    def on_one_thread(self) -> Iterator[None]:
        """Our threads already fill the cores, and a threaded BLAS would add up in another order."""
        with self.lock:
            if not self.holders:
                self.counts = [library.num_threads for library in self.libraries]
                self._set([1] * len(self.counts))
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if not self.holders:
                    self._set(self.counts)

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self.libraries, counts, strict=True):
            library.set_num_threads(count)

    def after_fork(self) -> None:
        """The threads that held BLAS do not exist in the child."""
        if self.holders:
            self._set(self.counts)
        self.lock, self.holders = threading.Lock(), 0


blas = _Blas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=blas.after_fork)


def allowed_threads() -> int:
    """The cores that we may use, capped as BLAS is by threadpoolctl, by joblib, or by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, *blas.users_limits(), int(requested) if requested.isdigit() else cores))


def spans(rows: int, unit: int, most: int) -> list[tuple[int, int]]:
    """At most `most` ranges of rows, in multiples of `unit`. They depend on no thread count, so neither do sums."""
    size = unit * max(1, -(-rows // (unit * most)))
    return [(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]


def in_parallel(work: Callable[[int], T], count: int, threads: int | None) -> Sequence[T]:
    """`work(0)` to `work(count - 1)`. Threads live only for the call, so there are none to lose in a fork."""
    helpers = 0 if count == 1 else min(threads or allowed_threads(), count) - 1
    if not helpers:
        return [work(k) for k in range(count)]
    results: list[Any] = [None] * count
    remaining = iter(range(count))

    def take_turns() -> None:
        try:
            for k in remaining:
                results[k] = work(k)
        finally:
            for _ in remaining:  # after an error or Ctrl-C, leave the others nothing to start
                pass

    with ThreadPoolExecutor(helpers) as pool:
        futures = [pool.submit(take_turns) for _ in range(helpers)]
        take_turns()
        for future in futures:
            future.result()
    return results
