"""Unroll a stage into the arithmetic of a single row. A native kernel is printed from this.

Arrays here hold the numbers of terms in place of values, so NumPy itself does the broadcasting and rearranging.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...ops import Elementwise
from ..plan import Stage, Step
from .terms import Term, Terms, needed_by

MOST_TERMS = 4000  # past this, compiling takes long and BLAS is as quick
MOST_PRODUCTS = 20 * MOST_TERMS  # before the constant zeros are dropped


class CannotUnroll(Exception):
    """The stage has no fused kernel. The message says why."""


class Total(NamedTuple):
    """A reduction over the rows, of one term or of the product of two."""

    merge: str
    factors: tuple[int, ...]
    run: Any = None  # see `native.runs`


@dataclass
class Row:
    terms: dict[int, Term]  # in an order in which they can be computed
    totals: list[Total]
    results: list[list[int]]  # for each entry of each output, its term or, if the rows are merged, its total
    stored: list[int]  # the terms among those
    fixed: set[int]  # the constants and parameters, which are the same for every row
    dots: dict[int, list[tuple[int, int]]]

    @property
    def size(self) -> int:
        return len(self.terms) + len(self.totals)


def unrolled(stage: Stage) -> Row:
    if (widest := max(value.width for value in stage.values)) > MOST_TERMS:
        raise CannotUnroll(f"{widest:,} entries at once are too many to unroll")
    unroller = _Unroller(stage)
    results = [unroller.values[k].ravel().tolist() for k in stage.outputs]
    stored = [k for step, entries in zip(stage.results, results, strict=True) if not step.merge for k in entries]
    terms = needed_by(unroller.terms.recorded, [*stored, *(k for total in unroller.totals for k in total.factors)])
    leaves = {k: term for k, term in terms.items() if not term.inputs}
    fixed = {k for k, term in leaves.items() if term.op == "constant" or stage.inputs[term.detail[0]].axis is None}
    dots = {k: pairs for k, pairs in unroller.terms.dots.items() if k in terms}
    row = Row(terms, unroller.totals, results, stored, fixed, dots)
    if row.size > MOST_TERMS:
        raise CannotUnroll(f"{row.size:,} operations a row are too many to unroll")
    return row


def _each(f: Callable[..., int], *operands: Any) -> Any:
    spread = np.broadcast_arrays(*operands)
    entries = [f(*args) for args in zip(*(x.ravel().tolist() for x in spread), strict=True)]
    return np.array(entries, int).reshape(spread[0].shape)


def _along_last(f: Callable[..., int], *operands: Any) -> Any:
    shape = operands[0].shape
    lines = (x.reshape(math.prod(shape[:-1]), shape[-1]).tolist() for x in operands)
    return np.array([f(*args) for args in zip(*lines, strict=True)], int).reshape(shape[:-1])


class _Unroller:
    def __init__(self, stage: Stage) -> None:
        self.stage, self.terms = stage, Terms()
        self.totals: list[Total] = []
        self.total_of: dict[tuple[Any, ...], int] = {}
        self.values = [self._input(k) for k in range(len(stage.inputs))]
        for step in stage.steps:
            self.values.append(np.asarray(self._step(step)).reshape(step.value.block_shape(1)))
            if len(self.terms) > MOST_PRODUCTS:
                raise CannotUnroll("there are too many operations a row to unroll")

    def _input(self, k: int) -> Any:
        spec, known = self.stage.inputs[k], self.stage.constants.get(k)
        entries = np.empty(spec.block_shape(1), int)
        for index in np.ndindex(entries.shape):
            # Other constants are loaded, so that one kernel serves any number of rows although 1/m differs.
            folds = known is not None and known[index] in (0, 1, -1)
            entries[index] = (
                self.terms.constant(self.stage.constants[k][index], spec.dtype)
                if folds
                else self.terms.load(k, index, spec.dtype)
            )
        return entries

    def _step(self, step: Step) -> Any:
        op, terms, operands = step.op, self.terms, [self.values[k] for k in step.inputs]
        if not ops.is_built_in(op):
            raise CannotUnroll(f"{op.name} has only a NumPy kernel")
        if step.value.dtype.kind in "iu" or op.name in ("isinf", "logical_xor", "bool", "remainder", "floor_divide"):
            raise CannotUnroll(f"{op.name} has only a NumPy kernel")
        if isinstance(op, Elementwise):
            return _each(functools.partial(terms.apply, op.name), *operands)
        if op in (ops.index_op, ops.scatter_op):
            return self._indexing(step, operands[0])
        operands = [_each(lambda x: terms.cast(x, step.value.dtype), x) for x in operands]
        if op.facts.get("reduces"):
            return self._reduction(step, operands[0])
        if op is ops.matmul:
            return self._product(step, *operands)
        if op is ops.cumsum_op:
            running = np.frompyfunc(functools.partial(terms.apply, "add"), 2, 1)
            return running.accumulate(operands[0].astype(object), step.params["axis"]).astype(int)
        return op.forward(*operands, **step.block_params(1))

    def _indexing(self, step: Step, x: Any) -> Any:
        if any(k not in self.stage.constants for k in step.inputs[1:]):
            raise CannotUnroll("an index comes from the data")
        keys, key = [self.stage.constants[k] for k in step.inputs[1:]], step.params["key"]
        if step.op is ops.index_op:
            return step.op.forward(x, *keys, key=key)
        placed = np.full(step.value.width, self.terms.constant(0, step.value.dtype))
        targets = ops.index_op.forward(np.arange(placed.size).reshape(step.value.block_shape(1)), *keys, key=key)
        for target, term in np.broadcast(targets, x):
            placed[target] = self.terms.apply("add", int(placed[target]), int(term))
        return placed

    def _reduction(self, step: Step, x: Any) -> Any:
        name, axis = step.op.name, step.params["axis"]
        length = math.prod(x.shape[k] for k in axis)
        if not length or (step.merge is ops.norm_op):
            raise CannotUnroll(f"{name} runs over the rows" if length else f"{name} runs over no entries")
        lines = np.moveaxis(x, axis, range(-len(axis), 0)).reshape(step.value.width, length)
        within = _along_last(functools.partial(self.terms.reduce, name), lines)
        return _each(lambda term: self._total(name, term), within) if step.merge else within

    def _product(self, step: Step, a: Any, b: Any) -> Any:
        if step.value.dtype.kind != "f" or not a.shape[-1] or step.value.width * a.shape[-1] > MOST_PRODUCTS:
            raise CannotUnroll(f"a product of shape {step.value.block_shape(1)} is better left to BLAS")
        a, b = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
        left, right = np.broadcast_arrays(a[..., :, None, :], b.swapaxes(-1, -2)[..., None, :, :])
        if step.merge:
            return _each(functools.partial(self._total, "sum"), left, right)
        return _along_last(self.terms.dot, left, right)

    def _total(self, merge: str, *factors: int) -> int:
        """(h·xᵢ)·xⱼ and (h·xⱼ)·xᵢ share a total, which halves the work of a Hessian."""
        if len(factors) == 2 and (simple := self.terms.simple_product(*factors)) is not None:
            factors = (simple,)
        key: Sequence[int] = sorted(k for factor in factors for k in self.terms.factors(factor))
        if self.total_of.setdefault((merge, *key), len(self.totals)) == len(self.totals):
            self.totals.append(Total(merge, factors))
        return self.total_of[merge, *key]
