"""One run of a function on placeholders, and its replay on real arrays."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ops, tree
from ..core.backprop import as_computed, walk
from ..core.node import Node
from ..ops import as_node
from ..stable import faults
from ..stable.masks import Unmasked
from ..transforms.call import TRACED_SEED
from .arguments import is_static, on_dask, stand_in
from .executors.choice import Choice
from .executors.runner import Runner
from .plan import planned
from .simplify import simplified

MOST_ENTRIES_TO_DIAGNOSE = 50_000_000


class Trace:
    def __init__(self, f: Callable[..., Any], args: Any, options: dict[str, Any], data: list[Any], wanted: str) -> None:
        self.f, self.wanted, self.placeholders = f, wanted, list[Node]()

        def traced(given: Any) -> Any:
            if is_static(given):
                return given
            source, node = stand_in(given, data[len(self.placeholders)])
            self.placeholders.append(source)
            return node

        args, options = tree.mapped(traced, (args, options))
        token = TRACED_SEED.set(Unmasked)
        try:
            result = f(*args, **options)
        finally:
            TRACED_SEED.reset(token)
        self.traced = args, options
        self.outputs = [as_node(x) for x in tree.leaves(result) if not is_static(x)]
        is_flat = type(result) is tuple and all(isinstance(x, Node) for x in result)
        self.assemble = tuple if is_flat else _assembler(result, iter(range(len(self.outputs))))
        graph = walk(self.outputs, as_computed)
        self.has_gradients = any(node.requires_grad for node in graph)
        first = min((node.serial for node in self.placeholders), default=np.inf)
        is_closed = all(ops.is_constant(node) or (node.serial >= first and not ops.is_variable(node)) for node in graph)
        self.lazy = [node for node, x in zip(self.placeholders, data, strict=True) if on_dask(x)]
        self.runner: Runner | None = self.hopeful if is_closed else None
        if self.runner and self.runner.is_lazy:  # a NaN could not be seen in time
            self.runner = self.careful

    @functools.cached_property
    def hopeful(self) -> Runner:
        return self._runner(hopeful=True)

    @functools.cached_property
    def careful(self) -> Runner:
        return self._runner(hopeful=False)

    def _runner(self, hopeful: bool) -> Runner:
        args, options = self.traced
        given = (
            self.outputs if hopeful else [as_node(x) for x in tree.leaves(self.f(*args, **options)) if not is_static(x)]
        )
        outputs = simplified(given, hopeful, must_split=bool(self.lazy))
        if not self.lazy:
            return Runner(planned(self.placeholders, outputs, {}), self.wanted)
        from .executors.cluster import OnDask  # Dask is an extra

        return OnDask(self.placeholders, outputs, self.lazy, self.wanted)

    @property
    def choice(self) -> Choice:
        return self.runner.choice if self.runner else Choice("eager", "the function uses a variable from outside")

    def replay(self, args: Any, options: dict[str, Any], data: list[Any]) -> Any:
        runner = self.runner
        if runner is None:
            return self.f(*args, **options)
        if runner.fused and (values := runner.fused(data)) is not None:
            return self.assemble(values)
        values, is_finite = runner(data)
        if not is_finite and runner is self.hopeful:
            values, is_finite = self.careful(data)
            if is_finite:  # this data needs the care, so spare it the first try
                self.runner = self.careful
        if not is_finite and self.has_gradients:
            self._warn(args, options, data)
        return self.assemble(values)

    def _warn(self, args: Any, options: dict[str, Any], data: list[Any]) -> None:
        """The eager run still has the graph as written, so it can name the op where the fault began."""
        if not self.lazy and sum(x.size for x in data) <= MOST_ENTRIES_TO_DIAGNOSE:
            args, options = tree.mapped(lambda x: x if is_static(x) else as_node(x), (args, options))
            results = tree.leaves(self.f(*args, **options))
            if not all(np.isfinite(as_node(x).value).all() for x in results if not is_static(x)):
                return
        faults.warn("The result is NaN or infinite. To see where that began, call the function on fewer rows in NumPy.")


def _assembler(result: Any, positions: Any) -> Callable[[Sequence[Any]], Any]:
    """The function that nests a flat list of values as `result` is. Walking the tree on each call would be slow."""
    if isinstance(result, dict):
        by_key = {key: _assembler(branch, positions) for key, branch in result.items()}
        return lambda values: {key: part(values) for key, part in by_key.items()}
    if isinstance(result, list | tuple):
        parts, kind = [_assembler(x, positions) for x in result], getattr(type(result), "_make", type(result))
        return lambda values: kind([part(values) for part in parts])
    return (lambda values: result) if is_static(result) else operator.itemgetter(next(positions))
