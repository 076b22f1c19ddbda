"""Functions of whole arrays, on entries so large or small that a square or a run of factors is out of range."""

from fractions import Fraction
from math import prod

import numpy as np
import pytest
from numpy.testing import assert_allclose
from printed import code_of, function_in

import minigraph as mg

RUNS = pytest.mark.parametrize("run", [lambda f: f, mg.compile, lambda f: mg.compile(f, "native")])
MATRIX = np.array([[2.0, 0.3, -1], [0.5, 3, 0.2], [-0.7, 0.1, 1.5]])
FACTORS = [
    np.tile([1e200, 1e-200], 2),
    np.tile([1e10, 1e-10], 50),
    np.array([1e200, 1e100, 1e-200, -1e-200] + [1.5] * 9),
    np.array([1e-200, 1e-100, 1e200, 1e200] + [1.5] * 8),
    np.float32([1e20, 1e10, 1e-25, 1e-25] + [1.5] * 9),
    np.array([0, 1e-100, 1e-100, 1, 1e-100, 1, 1, 1] + [1e300, 1e300] + [1] * 6),
    np.array([1e200, 0, 1e-200, 1e-200, 1e150] + [1.5] * 9),
]


@RUNS
@pytest.mark.parametrize("power", [-900, 900])
@pytest.mark.parametrize(
    ("f", "degree"),
    [
        (lambda A: np.linalg.svd(A)[0][0] ** 2, 0),
        (lambda A: np.linalg.pinv(A[:2])[:, 0], -1),
        (lambda A: np.linalg.lstsq(A[:, :2], MATRIX[0])[0], -1),
    ],
)
def test_a_slope_scales_as_its_function_does(f, degree, power, run):
    def slope(A, size):
        return run(mg.grad(lambda A: size * np.sum(f(A)[:2])))(A)

    found = slope(np.ldexp(MATRIX, power), 2.0 ** (-degree * power))
    assert_allclose(np.ldexp(found, power), slope(MATRIX, 1.0), atol=1e-12)


@RUNS
def test_a_cofactor_may_be_too_small_for_a_float(run):
    slopes = run(mg.grad(lambda A: 1e250 * np.linalg.det(A)))(np.diag([1e200, 1e-200, 1e-200]))
    assert_allclose(slopes, np.diag([1e-150, 1e250, 1e250]))


def test_and_then_a_singular_matrix_beside_it_keeps_its_curvature():
    matrices = np.array([np.diag([1e200, 1e-250, 1e-250]), np.ones((3, 3)), np.eye(3)])
    assert_allclose(mg.hessian(lambda s: np.sum(np.linalg.det(s * matrices)))(1.0), 6)


def exact_slopes(x):
    factors = [Fraction(float(each)) for each in x]
    slopes = [prod(factors[:k] + factors[k + 1 :]) for k in range(len(x))]
    return [float(slope) if abs(slope) < 1e308 else np.inf for slope in slopes]


@RUNS
@pytest.mark.parametrize("x", FACTORS)
def test_a_product_is_in_range_wherever_numpys_is(x, run):
    tolerance = {"rtol": 1e-5, "atol": np.finfo(x.dtype).tiny}
    assert_allclose([run(np.cumprod)(x), np.cumprod(mg.Node(x)).value], [np.cumprod(x)] * 2, rtol=1e-5)
    for f in (np.prod, lambda x: np.cumprod(x)[-1], lambda x: np.prod(np.stack([x, x**0], 1))):
        value, slopes = run(mg.value_and_grad(f))(x)
        assert value.dtype == slopes.dtype == x.dtype
        assert_allclose(value, np.prod(x), rtol=1e-5)
        assert_allclose(slopes, exact_slopes(x), **tolerance)


@pytest.mark.parametrize("x", FACTORS[:3])
def test_and_so_is_its_printed_code(x):
    printed = function_in(code_of(np.prod(mg.Node(np.ones(len(x)), "x"))))
    assert_allclose(printed(x)[1]["x"], exact_slopes(x), atol=1e-240)


@RUNS
def test_and_over_several_axes_whichever_way_they_lie_in_memory(run):
    assert_allclose(run(mg.value_and_grad(lambda x: np.prod(x.T)))(np.array([[1e200, 1e-200]] * 2))[0], 1)
