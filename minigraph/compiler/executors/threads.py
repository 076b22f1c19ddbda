"""The one pool of helper threads, which every executor shares, and the limits that the user has set."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from ...ops.base.underflow import report_underflow, underflow_count

HELPER_NAME = "minigraph helper"
Result = TypeVar("Result")


@functools.cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers  # type: ignore[no-any-return]


def find_blas_again() -> None:
    _blas.cache_clear()


def allowed_threads() -> int:
    """Return the cores that we may use, capped as BLAS is by threadpoolctl, by joblib, or by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    requested = os.environ.get("OMP_NUM_THREADS", "")
    limits = [library.num_threads for library in _blas()]
    return max(1, min(cores, int(requested) if requested.isdigit() else cores, *limits))


class Pool:
    """Helper threads that sleep between jobs. They serve one caller at a time, and any other works alone."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget the threads, as a forked process must, which has none of them."""
        self.in_use = threading.Lock()
        self.bells: list[threading.Lock] = []  # a helper sleeps until its own is released
        self.job: Callable[[int], None] = _do_nothing

    @contextlib.contextmanager
    def helpers(self, job: Callable[[int], None], count: int) -> Iterator[bool]:
        """Wake `count` helpers to run `job(rank)`, and yield whether the pool was free. One may come late, or never."""
        if not self.in_use.acquire(blocking=False):
            yield False
            return
        try:
            self.job = job
            while len(self.bells) < count:
                self._start_helper()
            for bell in self.bells[:count]:
                if bell.locked():
                    bell.release()
            yield True
        finally:
            self.job = _do_nothing  # so that the job's arrays are freed
            self.in_use.release()

    def _start_helper(self) -> None:
        bell, rank = threading.Lock(), len(self.bells)
        self.bells.append(bell)
        with contextlib.suppress(RuntimeError):  # Python starts no thread while it shuts down
            threading.Thread(target=self._serve, args=(bell, rank), name=HELPER_NAME, daemon=True).start()

    def _serve(self, bell: threading.Lock, rank: int) -> None:
        while bell.acquire():
            self.job(rank)


def _do_nothing(rank: int) -> None:
    pass


pool = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.reset)


def in_parallel(work: Callable[[int, threading.Event], Result], count: int, threads: int) -> list[Result]:
    """Return `work(k, stopped)` for each k below `count`.

    After an error or Ctrl-C, `stopped` is set, and the work should return soon.
    """
    remaining = iter(range(count))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []
    stopped, underflowed = threading.Event(), threading.Event()

    def take_turns(rank: int = 0) -> None:
        try:
            while not stopped.is_set() and (k := next(remaining, None)) is not None:
                before = underflow_count()
                result = work(k, stopped)
                if underflow_count() != before:  # each thread has its own count
                    underflowed.set()
                results[k] = result
                if len(results) == count:
                    stopped.set()
        except BaseException as error:
            errors.append(error)
            stopped.set()

    try:
        with pool.helpers(take_turns, min(threads, count) - 1):
            take_turns()
            stopped.wait()
    finally:
        stopped.set()
    if errors:
        raise errors[0]
    if underflowed.is_set():
        report_underflow()
    return [results[k] for k in range(count)]


def is_only_thread(but_for: Collection[threading.Thread] = ()) -> bool:
    """Return whether the process has no other thread than this one, these and our helpers."""
    others = [thread for thread in threading.enumerate() if thread.name != HELPER_NAME and thread not in but_for]
    return others == [threading.current_thread()]


@contextlib.contextmanager
def blas_on_one_thread() -> Iterator[None]:
    """Lower BLAS's number of threads to one, if no other thread could see that. It is one number for the process."""
    is_alone = is_only_thread() and not pool.in_use.locked()
    counts = [(library, library.num_threads) for library in _blas() if is_alone]
    try:
        for library, _ in counts:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in counts:
            library.set_num_threads(count)
