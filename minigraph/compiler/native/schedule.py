"""What a compiled program does: a list of tasks, and the memory that they use."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core import Array, Function
from ...ops import Shape

# Work is counted in rough processor cycles.
SMALLEST_CHUNK = 10000  # that is worth handing to another thread
LARGEST_CHUNK = 30_000_000  # that may keep Ctrl-C waiting


class Storage:
    """A block of memory: a constant, one of a call's arrays, or else a part of the workspace."""

    def __init__(self, size: int = 0, constant: Array | None = None, slot: int | None = None) -> None:
        self.size, self.constant = size, constant
        self.slot = slot  # its position among the call's arguments and results
        self.layout: tuple[Shape, Shape] | None = None  # the strides and shape of the array that it is, if it is one
        self.is_read = False
        self.ready = -1  # the last step that writes to it


class ArrayView(NamedTuple):
    """An array in a storage. Strides are in bytes, and 0 along an axis of length one."""

    storage: Storage
    offset: int
    strides: Shape
    shape: Shape
    dtype: np.dtype

    @property
    def is_contiguous(self) -> bool:
        return self.strides == contiguous_strides(self.shape, self.dtype)


def contiguous_strides(shape: Shape, dtype: np.dtype) -> Shape:
    return tuple(0 if n == 1 else math.prod(shape[k + 1 :]) * dtype.itemsize for k, n in enumerate(shape))


def allocate(shape: Shape, dtype: np.dtype) -> ArrayView:
    return ArrayView(Storage(math.prod(shape) * dtype.itemsize), 0, contiguous_strides(shape, dtype), shape, dtype)


def view_of(array: Array, storage: Storage) -> ArrayView:
    strides = tuple(0 if n == 1 else stride for n, stride in zip(array.shape, array.strides, strict=True))
    storage.layout = strides, array.shape
    return ArrayView(storage, 0, strides, array.shape, array.dtype)


Pointer = tuple[Storage, int]


class Task(NamedTuple):
    """A kernel that runs once for each chunk, in any order. Chunks never depend on the number of threads."""

    kernel: str
    chunks: int
    numbers: Sequence[int]
    pointers: Sequence[Pointer]
    work: float
    is_in_loop: bool = False  # so native code must run on to it from the task before


class Callout(NamedTuple):
    """A step that has no kernel, and runs in NumPy."""

    function: Function
    inputs: list[ArrayView]
    output: ArrayView
    lapack_rows: int  # of the largest matrix that it factorises

    @property
    def pointers(self) -> list[Pointer]:
        return [(view.storage, view.offset) for view in (*self.inputs, self.output)]


class Schedule:
    def __init__(self) -> None:
        self.tasks: list[Task | Callout] = []
        self.flags = Storage(24)  # for a result that is not finite, an index out of range, and an underflow


def chunks_for(work: float) -> int:
    """Return the number of chunks for this work: even, and few enough that each is worth its overhead."""
    few = min(work // SMALLEST_CHUNK, max(8, work // (16 * SMALLEST_CHUNK)), 64)
    return int(max(few // 2 * 2, work // LARGEST_CHUNK, 1))
