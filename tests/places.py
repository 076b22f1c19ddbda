"""Run a compiled function under each executor."""

import dask.array as da
import numpy as np

import minigraph as mg

EXECUTORS = ["numpy", "native", "dask"]


def on_dask(x, cuts):
    edges = [0, *(int(len(x) * cut) for cut in cuts), len(x)]
    return da.from_array(x, (tuple(np.diff(edges).tolist()), *x.shape[1:]))


def run_on(executor, f, *args):
    """The last argument, and every other with as many rows, counts as data."""
    if executor != "dask":
        return mg.compile(f, executor=executor)(*args)
    cuts = iter([(0.3, 0.3, 0.9), (0.5,), (0, 0.2)])  # uneven, mismatched and empty chunks
    is_data = [len(x) == len(args[-1]) and (k > 0 or len(x) > 31) for k, x in enumerate(args)]
    return mg.compile(f)(*(on_dask(x, next(cuts)) if moves else x for x, moves in zip(args, is_data, strict=True)))
