"""The executors. Where the data lives decides which one runs a plan."""

from collections.abc import Sequence

from ...core.node import Node
from ..plan import planned
from .choice import Choice
from .runner import Runner

__all__ = ["Choice", "Runner", "runner_for"]
MOST_COLUMNS = 2**14  # a longer axis is taken for the rows, wherever it stands


def runner_for(arguments: Sequence[Node], places: Sequence[str | None], wanted: str, outputs: Sequence[Node]) -> Runner:
    elsewhere = [node for node, place in zip(arguments, places, strict=True) if place]
    if not elsewhere:
        return Runner(planned(arguments, outputs, {}), wanted)
    if "dask" in places and "cuda" in places:
        raise TypeError("One call cannot mix Dask and CuPy arrays.")
    shape = max(elsewhere, key=lambda node: node.size).shape or (0,)
    rows = max(shape) if max(shape) > MOST_COLUMNS else shape[0]
    remote = {node: node.shape.index(rows) for node in elsewhere if rows > 1 and rows in node.shape}
    plan = planned(arguments, outputs, remote)
    small = {k: node for k, node in enumerate(arguments) if places[k] and node not in remote}
    if "cuda" in places:
        from .cuda import OnGpu

        return OnGpu(plan, wanted, small)
    from .cluster import OnDask

    return OnDask(plan, wanted, small, {k for k, node in enumerate(arguments) if node in remote})
