"""The compiler's table of patterns. A rule takes the builder, an instruction and its inputs."""

import math
from collections.abc import Callable

import numpy as np

from .builder import Builder, Rewrite
from .instructions import Instruction

RULES: dict[str, list[Rewrite]] = {}
LARGEST_POWER = 32  # that is multiplied out. Its error is then at most that many ulp


def rewrites(*names: str) -> Callable[[Rewrite], Rewrite]:
    def register(rule: Rewrite) -> Rewrite:
        for name in names:
            RULES.setdefault(name, []).append(rule)
        return rule

    return register


def strip_op(g: Builder, op: str, x: int) -> int:
    """Return the input of `x` if it is this op, and otherwise `x`."""
    return g[x].inputs[0] if g[x].op == op else x


# Steps that do nothing


@rewrites("reshape", "broadcast")
def _twice(g: Builder, new: Instruction, x: int) -> int:
    x = strip_op(g, new.op, x)
    if new.op == "reshape" and g[x].op == "broadcast" and g[inner := g[x].inputs[0]].size == 1:
        return g.reshape(inner, ())
    if new.op == "broadcast" and g[x].size == new.size > 0:
        return g.reshape(x, new.shape)
    return x if g[x].shape == new.shape else g.add(new._replace(inputs=(x,)))


@rewrites("transpose")
def _transpose(g: Builder, new: Instruction, x: int) -> int:
    axes = new.detail
    if g[x].op == "transpose":
        x, axes = g[x].inputs[0], tuple(g[x].detail[k] for k in axes)
    long_axes = [k for k in axes if g[x].shape[k] != 1]
    return g.reshape(x, new.shape) if long_axes == sorted(long_axes) else g.add(new._replace(inputs=(x,), detail=axes))


@rewrites("slice", "pad")
def _whole(g: Builder, new: Instruction, x: int) -> int | None:
    if g[x].shape == new.shape and set(new.detail) <= {(0, 1)}:
        return x
    if g[x].op != new.op:
        return None
    outer, inner = (g[x].detail, new.detail) if new.op == "slice" else (new.detail, g[x].detail)
    both = tuple((start + step * i, step * j) for (start, step), (i, j) in zip(outer, inner, strict=True))
    return g.add(new._replace(inputs=g[x].inputs, detail=both))


@rewrites("logical_or", "logical_and")
def _short_circuit(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    for known, other in ((a, b), (b, a)):
        if (truth := g.number(known)) is not None:
            return known if truth == (new.op == "logical_or") else other
    return a if a == b else None


@rewrites("where")
def _known_choice(g: Builder, new: Instruction, condition: int, a: int, b: int) -> int | None:
    truth = g.number(condition)
    return None if truth is None else a if truth else b


@rewrites("matmul")
def _multiple_of_identity(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    if g[a].op != "constant" or not g[a].detail.is_seed or len(g[b].shape) > 2 or g[a].shape != (g[b].shape[0],) * 2:
        return None
    seed = g[a].detail.array
    if not seed.size or np.count_nonzero(seed) != len(seed) or not (seed.diagonal() == seed[0, 0]).all():
        return None
    return g("chain_mul", b, g.like(b, seed[0, 0]))


# The chain rule multiplies its factors in no particular order. In a Hessian, a wide gradient meets many narrow
# factors in turn, so gather those first.


def _split_factor(g: Builder, x: int) -> tuple[int, int | None]:
    if g[x].op == "chain_mul" and g[g[x].inputs[0]].size > g[g[x].inputs[1]].size > 1:
        return g[x].inputs[0], g[x].inputs[1]
    return x, None


def _wide_by_narrow(g: Builder, wide: int, narrow: int) -> int:
    return g.add(Instruction("chain_mul", g[wide].dtype, (wide, narrow), None, g.common_shape([wide, narrow])))


@rewrites("chain_mul")
def _gather_factors(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    if not g.is_unguarded or not new.shape:
        return None
    wide, narrow = _split_factor(g, strip_op(g, "neg", a))
    if narrow is not None and math.prod(g.common_shape([narrow, b])) < g[wide].size and g.skips_guard():
        narrow = g("chain_mul", narrow, b)
    elif narrow is None and g[wide].size > g[b].size > 1:
        narrow = b
    else:
        return None
    return _wide_by_narrow(g, wide, g("neg", narrow) if g[a].op == "neg" else narrow)


@rewrites("add", "sub")
def _common_factor(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    (wide, left), (other, right) = _split_factor(g, a), _split_factor(g, b)
    if wide == other and left is not None and right is not None and g.skips_guard():
        return _wide_by_narrow(g, wide, g(new.op, left, right))
    return None


# Signs move outward, where they cancel or vanish into a subtraction.


@rewrites("neg")
def _neg(g: Builder, new: Instruction, x: int) -> int | None:
    wide, narrow = _split_factor(g, x)
    if narrow is not None and g.is_unguarded:
        return _wide_by_narrow(g, wide, g("neg", narrow))
    return g[x].inputs[0] if g[x].op == "neg" else None


@rewrites("sum", "reshape")
def _of_negative(g: Builder, new: Instruction, x: int) -> int | None:
    return g("neg", g.simplify(new._replace(inputs=g[x].inputs))) if g[x].op == "neg" else None


@rewrites("abs")
def _abs(g: Builder, new: Instruction, x: int) -> int | None:
    return g("abs", g[x].inputs[0]) if g[x].op == "neg" and new.dtype.kind == "f" else None


@rewrites("add")
def _add(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    if g[a].op == g[b].op == "neg":
        return g("neg", g("add", g[a].inputs[0], g[b].inputs[0]))
    if g[b].op == "neg":
        return g("sub", a, g[b].inputs[0])
    return g("sub", b, g[a].inputs[0]) if g[a].op == "neg" else None


@rewrites("sub")
def _sub(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    return g("add", a, g[b].inputs[0]) if g[b].op == "neg" else a if g.number(b) == 0 else None


@rewrites("mul", "chain_mul")
def _product(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    for x, factor in ((a, b), (b, a)):
        if g.number(factor) in (1, -1):
            return x if g.number(factor) == 1 else g("neg", x)
    if "neg" not in (g[a].op, g[b].op):
        return None
    product = g(new.op, strip_op(g, "neg", a), strip_op(g, "neg", b))
    return product if g[a].op == g[b].op else g("neg", product)


@rewrites("div")
def _by_power_of_two(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    divisor = g.number(b)
    is_exact = divisor is not None and abs(math.frexp(divisor)[0]) == 0.5 and 1e-30 < abs(divisor) < 1e30
    return g("mul", a, g.like(a, 1 / divisor)) if divisor and is_exact else None


@rewrites("power")
def _small_power(g: Builder, new: Instruction, a: int, b: int) -> int | None:
    """Return a whole power by squaring, and one to a half from the square root."""
    n = g.number(b)
    if n is None or not abs(n) <= LARGEST_POWER or (n < 0 and new.dtype.kind != "f"):
        return None
    if n in (0, 1):
        return a if n else g.like(a, 1)
    if n == 0.5:
        return g("sqrt", a)
    if n % 1 == 0.5:
        size = g("where", g("equal", a, g.like(a, -math.inf)), g("neg", a), a)  # pow takes −∞ and −0 as positive
        return g("power", g("abs", g("sqrt", size)), g.like(a, 2 * n))
    if n % 1:
        return None
    if n < 0:
        return g("power", g("div", g.like(a, 1), a), g.like(a, -n))
    if n % 2:
        return g("mul", g("power", a, g.like(a, n - 1)), a)
    half = g("power", a, g.like(a, n // 2))
    return g("mul", half, half)
