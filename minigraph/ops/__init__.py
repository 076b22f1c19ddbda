"""The op library. Importing it plugs NumPy's functions into the core.

    base/      the node that users get, and what ops are declared with
    math/      entry by entry, and calculus on samples
    arrays/    reshaping, indexing and joining
    reduce/    sums, extremes, means and softmax
    mutation/  assignment
    linalg/    products, solving and decompositions
    special/   scipy.special
    dispatch/  where NumPy and Python hand a call over, and the fast path for single numbers

The names here are the ops that other layers know by identity, and what those layers ask about nodes.
"""

# fmt: off
# ruff: noqa: F401, I001
from ..core import (
    Elementwise, Shape, add, alias, broadcast_op, chain_mul, div, exp, is_constant, log, mul, neg, power, reshape_op,
    sigmoid, sub, sum_op, unbroadcast,
)
from .base.node import Node, Operand, Tensor, constant, is_variable, op_of
from .base.scope import Refusal, Scope, revisiting
from .base.notes import annotate, notes_of
from .base.registry import BUILT_IN, FORMULA_FUNCTIONS, IMPLEMENTATIONS, declare_built_in, is_built_in
from .base.operands import BOOL, FLOAT32, FLOAT64, as_node, as_operand, holds_node, as_float_values
from .base.kinds import Composite, MultiOp, Reduction, apply_without_rewrite, entry_count, dense, expansion_of
from .base.tracing import declared_shape, is_traced, known_value, may_hold, placeholder, reduced_shape, shape_of
from .math.convolutions import windows_op
from .math.elementwise import (
    BY_DATA, CASTS, COMPARISONS, abs, any_power, cast, cos, detach, equal, expm1, gated, greater, greater_equal,
    identity, isfinite, isinf, isnan, kink_at, less, less_equal, log1p, logaddexp, logical_and, logical_not, logical_or,
    logical_xor, masked, maximum, minimum, not_equal, one_minus_exp, relu, sigmoid_slope, sign, sin, softplus, sqrt,
    square, step, tanh, tanh_slope, weighted, where,
)
from .arrays.diagonals import diagonal_op
from .arrays.indexing import ARRAY, index, index_op, nonzero_op, scatter_op
from .arrays.shapes import (
    broadcast_to, concatenate, concatenate_op, expand_dims, long_stack_op, moveaxis, reshape, stack, stack_op, swapaxes,
    transpose, transpose_op,
)
from .mutation.replacing import assign_op
from .reduce.exponentials import excess_op, log_softmax_op, logsumexp, logsumexp_op, softmax, softmax_op
from .reduce.products import prod_op
from .reduce.reductions import cumsum_op, max_op, mean_op, min_op, norm_op
from .reduce.functions import clip, cumsum, max, mean, min, prod, std, sum, var
from .linalg.determinants import det_op, det_sign_op, logabsdet_op
from .linalg.norms import norm
from .linalg.products import matmul, outer, outer_op
from .linalg.solving import inv_op, solve_op

# These only declare.
from .math import calculus, polynomials, rounding, scaling, trigonometry
from .arrays import creation, joining, padding, picks, positions, rearranging
from .mutation import in_place, items
from .reduce import moments, quantiles
from .linalg import decompositions, einsum, from_scipy
from .special import bessels, betas, entropies, gammas, normals, tails
from .dispatch import conversions, fast_path, numpy_calls, protocols, ufunc_methods
# fmt: on

declare_built_in()
