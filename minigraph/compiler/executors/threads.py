"""Spread work over threads, within the limits that the user has set."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import ThreadpoolController


class _Blas:
    """BLAS may have one thread count for the whole process. So one caller at a time lowers it, and puts it back."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.hold: tuple[int, Any] | None = None  # the thread that lowered it, and threadpoolctl's limiter

    @functools.cached_property
    def libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def users_limits(self) -> list[int]:
        if hold := self.hold:
            return [count for count in hold[1].get_original_num_threads().values() if count]
        return [library.num_threads for library in self.libraries.lib_controllers]

    @contextlib.contextmanager
    def on_one_thread(self) -> Iterator[None]:
        """Our threads already fill the cores, and a threaded BLAS would add up in another order."""
        if not self.lock.acquire(blocking=False):
            yield
            return
        try:
            with self.libraries.limit(limits=1, user_api="blas") as limiter:
                self.hold = threading.get_ident(), limiter
                yield
        finally:
            self.hold = None
            self.lock.release()

    def extend_hold(self, caller: int) -> None:
        """Some libraries keep a count for each thread."""
        if (hold := self.hold) and hold[0] == caller:
            self.libraries.limit(limits=1)

    def after_fork(self) -> None:
        """The thread that held BLAS does not exist in the child."""
        if self.hold:
            self.hold[1].restore_original_limits()
        self.lock, self.hold = threading.Lock(), None


blas = _Blas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=blas.after_fork)


def allowed_threads() -> int:
    """The cores that we may use, capped as BLAS is by threadpoolctl, by joblib, or by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, *blas.users_limits(), int(requested) if requested.isdigit() else cores))


def in_parallel(work: Callable[[int, threading.Event], Any], count: int, threads: int | None) -> list[Any]:
    """`work(k, stopped)` for each k below `count`. Threads live only for the call, so a fork has none to lose.

    After an error or Ctrl-C `stopped` is set, and the work should return soon.
    """
    results: list[Any] = [None] * count
    remaining, stopped = iter(range(count)), threading.Event()

    def or_stop(action: Callable[[], None]) -> None:
        try:
            action()
        except BaseException:
            stopped.set()
            raise

    def take_turns() -> None:
        while not stopped.is_set() and (k := next(remaining, None)) is not None:
            results[k] = work(k, stopped)

    def lead() -> None:
        futures = [pool.submit(or_stop, take_turns) for _ in range(helpers)]
        take_turns()
        for future in futures:
            future.result()

    helpers = min(threads or allowed_threads(), count) - 1
    with ThreadPoolExecutor(max(helpers, 1), initializer=blas.extend_hold, initargs=(threading.get_ident(),)) as pool:
        or_stop(lead)
    return results
