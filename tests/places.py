"""Run a compiled function under each executor that this machine has."""

from importlib.util import find_spec

import numpy as np
import pytest

import minigraph as mg


def has_gpu():
    if not find_spec("cupy"):
        return False
    import cupy

    return cupy.is_available()


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="needs CuPy and a GPU")
needs_dask = pytest.mark.skipif(not find_spec("dask"), reason="needs Dask")
EXECUTORS = ["numpy", "native", pytest.param("dask", marks=needs_dask), pytest.param("cuda", marks=needs_gpu)]


def on_dask(x, cuts):
    """Uneven chunks, one of them empty."""
    import dask.array as da

    edges = [0, *(int(len(x) * cut) for cut in cuts), len(x)]
    return da.from_array(x, (tuple(np.diff(edges).tolist()), *x.shape[1:]))


def on_gpu(x):
    """The same strides on the card, where they are whole entries."""
    import cupy

    if not x.size or x.flags.c_contiguous or x.flags.f_contiguous:
        return cupy.asarray(x.copy(order="K"))
    return cupy.repeat(cupy.asarray(x), 2, -1)[..., ::2]


def run_on(executor, f, *args):
    """The last argument, and every other with as many rows, counts as data."""
    if executor in ("numpy", "native"):
        return mg.compile(f, executor=executor)(*args)
    cuts = iter([(0.3, 0.3, 0.9), (0.5,), (0, 0.2)])
    move = on_gpu if executor == "cuda" else lambda x: on_dask(x, next(cuts))
    is_data = [len(x) == len(args[-1]) and (k > 0 or len(x) > 31) for k, x in enumerate(args)]
    return mg.compile(f)(*(move(x) if moves else x for x, moves in zip(args, is_data, strict=True)))


def on_host(x):
    return x.get() if hasattr(x, "__cuda_array_interface__") else np.asarray(x)
