"""Work on data where it lives: in memory, on a GPU, or in Dask partitions. Data in one piece is one partition."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def on_dask(x: Any) -> bool:
    return hasattr(x, "__dask_graph__")


def on_gpu(x: Any) -> bool:
    return hasattr(x, "__cuda_array_interface__")


def is_table(x: Any) -> bool:
    """Whether `x` is a DataFrame or a Series, of pandas or of Dask."""
    return hasattr(x, "iloc")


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
    from dask.base import compute
    from dask.delayed import delayed

    first, *rest = (None if x is None else _pieces(x) for x in data)
    assert first is not None
    rows = zip(first, *(pieces or [None] * len(first) for pieces in rest), strict=True)
    return list(compute(*(delayed(work)(*row) for row in rows)))  # type: ignore[no-untyped-call]


def _pieces(x: Any) -> list[Any]:
    return list(x.to_delayed() if is_table(x) else x.to_delayed().ravel())


def lazily(work: Callable[[Any], Any], x: Any, dtype: Any, width: tuple[int, ...] = ()) -> Any:
    """`work(x)`, which keeps the rows. From Dask it gives a Dask array whose rows have shape `width`."""
    if not on_dask(x):
        return work(x)
    import dask.array as da

    meta = np.empty((0, *width), dtype)
    if is_table(x):
        result = x.map_partitions(work, meta=meta)
        return da.Array(result.dask, result.name, (result.chunks[0], *zip(width)), meta=meta)  # type: ignore[no-untyped-call]
    axes = {"j": width[0]} if width else {}
    return da.blockwise(work, "i" + "".join(axes), x, "ik"[: x.ndim], new_axes=axes, concatenate=True, meta=meta)  # type: ignore[no-untyped-call]


def together(*data: Any) -> tuple[Any, ...]:
    """Optimise Dask tables as one graph. Apart, X and y would each get a shuffle, and an order, of its own."""
    if not any(on_dask(x) and is_table(x) for x in data):
        return data
    from dask.base import optimize

    tables = iter(optimize(*(x for x in data if on_dask(x))))  # type: ignore[no-untyped-call]
    return tuple(next(tables) if on_dask(x) else x for x in data)


def aligned(X: Any, **vectors: Any) -> tuple[Any, ...]:
    """X and the vectors that go with it, in the same place and cut at the same rows."""
    given = {name: _sized(x) for name, x in {"X": X, **vectors}.items() if x is not None}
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


def _sized(x: Any) -> Any:
    return x.copy().compute_chunk_sizes() if on_dask(x) and np.isnan(x.shape).any() else x


def _cut(x: Any, sizes: tuple[int, ...]) -> Any:
    import dask.array as da

    x = np.column_stack(x) if isinstance(x, tuple) else x
    chunks = (sizes, *x.shape[1:])
    return x.rechunk(chunks) if on_dask(x) else da.from_array(x, chunks)  # type: ignore[no-untyped-call]
