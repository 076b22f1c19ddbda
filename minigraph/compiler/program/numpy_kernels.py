"""What each instruction means, as a NumPy function. Constants fold by it, and the NumPy executor runs it."""

import functools
import operator
from typing import Any

import numpy as np

from ... import ops
from ...core import Array, Function
from ...ops.base.underflow import SMALL_PRODUCT, check_extremes, check_product, hides_underflow, is_small_product
from .instructions import ELEMENTWISE, FUNCTIONS, Instruction, Program

Kernel = Function
SHORT_AXIS = 32
REDUCERS = {"sum": np.add, "max": np.maximum, "min": np.minimum}
# On single numbers, Python's operators are ten times as quick as ufuncs.
OPERATORS: dict[str, Kernel] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "chain_mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "copy": lambda x: np.array(x, order="C"),
}


def numpy_kernel(program: Program, instruction: Instruction) -> Kernel:
    op, dtype, inputs, detail, shape = instruction
    if op in ELEMENTWISE:
        return _elementwise(op, dtype)
    match op:
        case "sum" | "max" | "min":
            return _reduction(op, detail, program[inputs[0]])
        case "reshape":
            return operator.methodcaller("reshape", shape) if shape else lambda x: x.reshape(())[()]
        case "broadcast":
            return functools.partial(np.broadcast_to, shape=shape)
        case "transpose":
            return operator.methodcaller("transpose", detail)
        case "slice":
            return operator.itemgetter(slices(detail, shape))
        case "pad":
            return functools.partial(_pad, slices(detail, program[inputs[0]].shape), shape)
        case "gather":
            return functools.partial(ops.index_op.forward, key=(ops.ARRAY,) * (len(inputs) - 1))
        case "scatter":
            return functools.partial(ops.scatter_op.forward, key=(ops.ARRAY,) * (len(inputs) - 1), shape=shape)
        case "concatenate":
            return lambda *parts: np.concatenate(parts, detail)
        case "cumsum":
            return functools.partial(np.cumsum, axis=detail)
        case "matmul":
            a, b = (program[k] for k in inputs)
            is_small = is_small_product(instruction, a, b)
            return np.matmul if is_small else functools.partial(_checked_product, _product(a, b))
        case "result":
            return operator.itemgetter(detail)
    return functools.partial(_call_op, instruction)


def _elementwise(op: str, dtype: np.dtype) -> Kernel:
    if op == "cast":
        return operator.methodcaller("astype", dtype)
    return OPERATORS.get(op) or (getattr(np, op) if op in FUNCTIONS else ops.BUILT_IN[op].forward)


def slices(starts_and_steps: Any, lengths: ops.Shape) -> tuple[slice, ...]:
    """Return the index that takes so many entries along each axis, from a start and by a step."""
    found = []
    for (start, step), length in zip(starts_and_steps, lengths, strict=True):
        stop = start + length * step
        found.append(slice(start, stop if stop >= 0 else None, step))
    return tuple(found)


def _pad(key: tuple[slice, ...], shape: ops.Shape, x: Array) -> Array:
    out = np.zeros(shape, x.dtype)
    out[key] = x
    return out


def _reduction(op: str, axes: tuple[int, ...], x: Instruction) -> Kernel:
    if op == "sum" and x.dtype.kind == "f" and axes == (len(x.shape) - 1,) and x.shape[-1] <= SHORT_AXIS < x.size // 8:
        return lambda x: np.einsum("...i->...", x)[..., None]  # several times as quick along a short axis
    return functools.partial(REDUCERS[op].reduce, axis=axes, keepdims=True)


def _product(a: Instruction, b: Instruction) -> Kernel:
    """Return the function for this product.

    A threaded BLAS adds up a product with a vector in an order that depends on the number of threads.
    """
    left, right = len(a.shape), len(b.shape)
    is_by_vector = left == 1 or right == 1 or a.shape[-2] == 1 or b.shape[-1] == 1
    if is_by_vector and max(a.size, b.size) > SMALL_PRODUCT:
        rows, columns = "i" if left > 1 else "", "k" if right > 1 else ""
        return functools.partial(np.einsum, f"...{rows}j,...j{columns}->...{rows}{columns}")
    return np.dot if max(left, right) <= 2 else np.matmul  # matmul keeps the GIL when its result is small


def _checked_product(multiply: Kernel, a: Array, b: Array) -> Any:
    product = multiply(a, b)
    check_product(product, a, b)
    return product


def _call_op(instruction: Instruction, *inputs: Array) -> Array:
    call = instruction.detail
    result = np.asarray(call.op.forward(*inputs, **call.options))
    if result.shape != instruction.shape or not np.can_cast(result.dtype, instruction.dtype, "same_kind"):
        raise TypeError(
            f"{call.op.name} gave {result.dtype} of shape {result.shape}, and {instruction.dtype} of shape "
            f"{instruction.shape} when it was traced. Under compile, these cannot depend on the values."
        )
    if result.dtype.kind == "f" and hides_underflow(call.op):
        check_extremes(result, *inputs)
    return result.astype(instruction.dtype, copy=False)
