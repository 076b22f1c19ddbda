"""Build a program, simplifying as it grows: constants fold, and a table of small patterns applies."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...core import Array, quiet_errors
from ...ops import BOOL, Shape
from .instructions import COMPARISONS, ELEMENTWISE, LARGEST_COMPARED, REDUCTIONS, VIEWS, Constant, Instruction, Program
from .numpy_kernels import numpy_kernel

# A rule takes the builder, an instruction and its inputs, and gives the position of an equal one, or None.
Rewrite = Callable[..., int | None]
PLAIN, OF_INTEREST = ("add", "sub", "mul", "chain_mul"), ("constant", "neg")


class Builder(Program):
    def __init__(self, rules: dict[str, list[Rewrite]]) -> None:
        super().__init__()
        self.rules = rules
        self.is_unguarded = False  # whether a rule may give a NaN where none is due. See `trace`
        self.has_skipped_guard = False
        self.numbers: dict[tuple[str, Any], int] = {}

    def skips_guard(self) -> bool:
        self.has_skipped_guard |= self.is_unguarded
        return self.is_unguarded

    def __call__(self, op: str, *inputs: int) -> int:
        """Add an elementwise op, and return its position."""
        a, b = self.instructions[inputs[0]], self.instructions[inputs[-1]]
        if op in PLAIN and not (a.shape or b.shape) and a.op not in OF_INTEREST and b.op not in OF_INTEREST:
            return self.add(Instruction(op, a.dtype, inputs))  # a Python loop makes thousands of these
        dtype = BOOL if op in COMPARISONS else self[inputs[-1]].dtype
        return self.simplify(Instruction(op, dtype, inputs, None, self.common_shape(inputs)))

    def common_shape(self, inputs: Sequence[int]) -> Shape:
        shapes = {self.instructions[k].shape for k in inputs}
        return max(shapes) if len(shapes - {()}) < 2 else np.broadcast_shapes(*shapes)

    def move(self, op: str, x: int, shape: Sequence[int], detail: Any = None, *others: int) -> int:
        """Add an op whose result has the dtype of its first input, and return its position."""
        return self.simplify(Instruction(op, self[x].dtype, (x, *others), detail, tuple(shape)))

    def reshape(self, x: int, shape: Sequence[int]) -> int:
        return x if self[x].shape == shape else self.move("reshape", x, shape)

    def broadcast(self, x: int, shape: Sequence[int]) -> int:
        return x if self[x].shape == shape else self.move("broadcast", x, shape)

    def transpose(self, x: int, axes: Sequence[int]) -> int:
        return self.move("transpose", x, [self[x].shape[k] for k in axes], tuple(axes))

    def reduce(self, op: str, x: int, axes: Sequence[int]) -> int:
        axes = tuple(k for k in axes if self[x].shape[k] != 1)
        return self.move(op, x, [1 if k in axes else n for k, n in enumerate(self[x].shape)], axes) if axes else x

    def cast(self, x: int, dtype: np.dtype) -> int:
        if self[x].dtype == dtype:
            return x
        if dtype == BOOL:
            return self("not_equal", x, self.like(x, 0))
        return self.simplify(Instruction("cast", dtype, (x,), None, self[x].shape))

    def constant(self, value: Array | float, dtype: Any = None, is_seed: bool = False) -> int:
        if type(value) in (int, float) and not is_seed:
            if (key := (repr(value), dtype)) not in self.numbers:
                self.numbers[key] = self.constant(np.asarray(value, dtype))
            return self.numbers[key]
        array = np.asarray(value, dtype)
        return self.add(Instruction("constant", array.dtype, (), Constant(array, is_seed), array.shape))

    def like(self, x: int, number: float) -> int:
        return self.constant(number, self[x].dtype)

    def number(self, x: int) -> float | None:
        """Return the value of every entry, if they are known and the same."""
        instruction = self.instructions[x]
        return instruction.detail.number if instruction.op == "constant" else None

    def simplify(self, new: Instruction) -> int:
        inputs = [self.instructions[k] for k in new.inputs]
        kinds = {x.op for x in inputs}
        if kinds == {"constant"} and _is_worth_folding(new, inputs):
            with quiet_errors():
                value = numpy_kernel(self, new)(*(x.detail.array for x in inputs))
            return self.constant(value, new.dtype, any(x.detail.is_seed for x in inputs))
        if "broadcast" in kinds and new.op in ELEMENTWISE:
            narrow = tuple(x.inputs[0] if x.op == "broadcast" else k for k, x in zip(new.inputs, inputs, strict=True))
            found = self.simplify(new._replace(inputs=narrow, shape=self.common_shape(narrow)))
            return self.broadcast(found, new.shape)
        for rule in self.rules.get(new.op, ()):
            if (equal := rule(self, new, *new.inputs)) is not None:
                return self.broadcast(equal, new.shape)
        return self.add(new)


def _is_worth_folding(new: Instruction, inputs: list[Instruction]) -> bool:
    """Return whether to compute this now.

    A broadcast stays a step of its own, and folding never fills a large array.
    """
    if new.op in ("broadcast", "call"):
        return False
    return new.op in VIEWS | REDUCTIONS or new.size <= max(LARGEST_COMPARED, *(x.size for x in inputs))
