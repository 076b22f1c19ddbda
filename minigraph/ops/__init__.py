"""The op library, a file to a family. Importing it plugs NumPy's spellings into the core.

The names here are the ops that other layers know by identity, and what those layers ask about nodes.
"""

# fmt: off
# ruff: noqa: F401, I001
from ..core.arithmetic import (
    Elementwise, add, broadcast_op, div, exp, log, mul, neg, power, reshape_op, sigmoid, sub, sum_op, times,
    unbroadcast,
)
from ..core.backprop import alias
from .convolutions import windows_op
from .determinants import det_op, det_sign_op, logabsdet_op
from .diagonals import diagonal_op
from .elementwise import (
    CASTS, COMPARISONS, abs, any_power, cast, cos, detach, equal, expm1, greater, greater_equal, identity, isfinite,
    isinf, isnan, kink_at, less, less_equal, log1p, logaddexp, logical_and, logical_not, logical_or, logical_xor,
    masked, maximum, minimum, not_equal, one_minus_exp, relu, sigmoid_slope, sign, sin, softplus, sqrt, square, step,
    tanh, tanh_slope, weighted, where,
)
from .exponentials import excess_op, log_softmax_op, logsumexp, logsumexp_op, softmax, softmax_op
from .indexing import ARRAY, index, index_op, scatter_op
from .intake import BOOL, FLOAT32, FLOAT64, as_node, as_operand, holds_node, numeric
from .kinds import Composite, MultiOp, Reduction, count, dense, expansion_of, plain
from .products import matmul, outer, outer_op
from .protocols import is_variable
from .reductions import (
    clip, cumsum, cumsum_op, max, max_op, mean, mean_op, min, min_op, norm, norm_op, prod, prod_op, std, sum, var,
)
from .shapes import (
    broadcast_to, concatenate, concatenate_op, expand_dims, moveaxis, reshape, stack, stack_op, swapaxes, transpose,
    transpose_op,
)
from .solving import inv_op, solve_op
from .spellings import BUILT_IN, FUNCTIONS, is_built_in
from .tracing import Shape, declared_shape, is_constant, is_traced, known, placeholder, reduced_shape, shape_of
from . import bessels, entropies, gammas, normals, scaling, tails
from . import (
    calculus, convolutions, conversions, creation, decompositions, dispatch, einsum, joining, moments, norms, padding,
    picks, polynomials, positions, quantiles, rearranging, rounding, totals, trigonometry, ufuncs,
)
from . import old_pickles, pickling, protocols, scalars, spellings
# fmt: on

spellings.declare_built_in()
protocols.declare_operators()
scalars.declare_fast_path()
