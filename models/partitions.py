"""Work on data where it lives: in memory, on a GPU, or in Dask partitions. Data in one piece is one partition."""

import importlib
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class PlannedTable:
    """A Dask DataFrame or Series whose query is settled. It answers for its columns and dtypes as pandas would."""

    partitions: Any  # a Dask array, each of whose blocks is a pandas table
    empty: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self.empty, name)


def on_dask(x: Any) -> bool:
    return isinstance(x, PlannedTable) or hasattr(x, "__dask_graph__")


def on_gpu(x: Any) -> bool:
    return hasattr(x, "__cuda_array_interface__")


def is_table(x: Any) -> bool:
    """Whether `x` is a DataFrame or a Series, of pandas or of Dask."""
    return hasattr(x, "loc")


def row_count(x: Any) -> int:
    """The rows of an array, or of a tuple of columns."""
    return len(x[0] if isinstance(x, tuple) else x)


def fetched(x: Any, rows: Any) -> Any:
    """A few rows of one partition, in NumPy."""
    if isinstance(x, tuple):
        return np.column_stack([column[rows] for column in x])
    return x[rows].get() if on_gpu(x) else x[rows]


def each(work: Callable[..., Any], *data: Any) -> list[Any]:
    """The small result of `work` on each partition of the aligned `data`, in one pass."""
    if not on_dask(data[0]):
        return [work(*data)]
    pieces = [itertools.repeat(None) if x is None else _pieces(x) for x in data]
    return list(_dask().compute(*map(_dask().delayed(work), *pieces)))


def _dask(part: str = "") -> Any:
    """Dask is an extra, and it is imported only once its data has been seen."""
    return importlib.import_module(f"dask.{part}" if part else "dask")


def _pieces(x: Any) -> list[Any]:
    """The graph is left as it is, so that arrays from one source share a read of it."""
    return list((x.partitions if is_table(x) else x).to_delayed(optimize_graph=False).ravel())


def lazily(work: Callable[[Any], Any], x: Any, dtype: Any, width: tuple[int, ...] = ()) -> Any:
    """`work(x)`, which keeps the rows. From Dask it gives a Dask array whose rows have shape `width`."""
    if not on_dask(x):
        return work(x)
    x = together(x)[0].partitions if is_table(x) else x
    meta, axes = np.empty((0, *width), dtype), dict(zip("j", width, strict=False))
    return _dask("array").blockwise(work, ("i", *axes), x, "ik"[: x.ndim], new_axes=axes, concatenate=True, meta=meta)


def together(*data: Any) -> list[Any]:
    """Plan Dask's tables as one query. Apart, X and y would each get a shuffle, and so an order of rows, of its own."""
    planned = list(data)
    tables = {k: x for k, x in enumerate(data) if on_dask(x) and is_table(x) and not isinstance(x, PlannedTable)}
    for count in {x.npartitions for x in tables.values()}:
        group, meta = {k: x for k, x in tables.items() if x.npartitions == count}, np.empty(0, object)
        joint = _dask("dataframe").map_partitions(_packed, *group.values(), meta=meta, enforce_metadata=False)
        for place, (k, x) in enumerate(group.items()):
            planned[k] = PlannedTable(joint.map_blocks(operator.itemgetter(place), meta=meta), x._meta)
    return planned


def _packed(*partitions: Any) -> tuple[Any, ...]:
    return partitions


def aligned(X: Any, **vectors: Any) -> tuple[Any, ...]:
    """X and the vectors that go with it, in the same place and cut at the same rows."""
    given = _sized({name: x for name, x in {"X": X, **vectors}.items() if x is not None})
    rows = row_count(given["X"])
    for name, x in given.items():
        if row_count(x) != rows:
            raise ValueError(f"X has {rows:,} rows but {name} has {len(x):,}: inconsistent numbers of samples.")
    if not rows:
        raise ValueError("X has no rows.")
    if spread := [x for x in given.values() if on_dask(x)]:
        given = {name: _cut(x, tuple(filter(None, spread[0].chunks[0]))) for name, x in given.items()}
    elif on_gpu(X):
        given = {name: np.asarray(x, like=X) for name, x in given.items()}
    else:
        given = {name: x.get() if on_gpu(x) else x for name, x in given.items()}
    return tuple(given.get(name) for name in ("X", *vectors))


def _sized(arrays: dict[str, Any]) -> dict[str, Any]:
    """Count the rows of the Dask arrays that do not know them, all in one pass."""
    if not (unknown := {name: x for name, x in arrays.items() if on_dask(x) and np.isnan(x.shape[0])}):
        return arrays
    firsts = {name: _pieces(x)[:: x.npartitions // x.numblocks[0]] for name, x in unknown.items()}
    (sizes,) = _dask().compute({name: list(map(_dask().delayed(len), pieces)) for name, pieces in firsts.items()})
    sized = {
        name: _dask("array").Array(x.dask, x.name, (tuple(sizes[name]), *x.chunks[1:]), x.dtype)
        for name, x in unknown.items()
    }
    return arrays | sized


def _cut(x: Any, sizes: tuple[int, ...]) -> Any:
    x = np.column_stack(x) if isinstance(x, tuple) else x
    chunks = (sizes, *x.shape[1:])
    return x.rechunk(chunks, method="tasks") if on_dask(x) else _dask("array").from_array(x, chunks, name=False)
