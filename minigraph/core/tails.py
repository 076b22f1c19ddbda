"""The kernels of sigmoid and softplus. Both come from exp(−|x|), which never overflows.

A log-loss and its gradient ask for them six times, at x and at −x. So the latest tail is kept while its x lives.
"""

import functools
import weakref
from typing import Any

import numpy as np

FEWEST_ENTRIES = 500  # below this, looking a tail up takes as long as computing it


class _Tail:
    def __init__(self, distance: Any) -> None:
        self.distance, self.small = distance, np.exp(-distance)

    @functools.cached_property
    def log1p(self) -> Any:
        return np.log1p(self.small)


_latest: dict[Any, _Tail] = {}


def _tail(x: Any) -> _Tail:
    distance = np.abs(x)
    if distance.size < FEWEST_ENTRIES or x.flags.writeable:
        return _Tail(distance)
    for tail in list(_latest.values()):
        if (tail.distance.shape, tail.distance.dtype) == (x.shape, x.dtype) and (tail.distance == distance).all():
            return tail
    _latest.clear()
    tail = _latest[weakref.finalize(x, _latest.clear)] = _Tail(distance)
    return tail


def sigmoid(x: Any) -> Any:
    small = _tail(x).small
    return np.maximum(small, x > 0) / (1 + small)


def softplus(x: Any) -> Any:
    return np.maximum(x, 0) + _tail(x).log1p
