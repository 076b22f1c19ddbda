"""One op's slope is too small for a float, and a huge factor elsewhere makes up for it."""

import dask.array as da
import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import minigraph as mg

EXECUTORS = pytest.mark.parametrize("executor", [None, "numpy", "native"])


def run(f, executor):
    return mg.compile(f, executor) if executor else f


def beside_one(x):
    return np.stack([x, 0 * x + 1])


TAILS = {
    "tanh": (np.tanh, mp.tanh, 400.0),
    "sigmoid": (mg.sigmoid, mp.sigmoid, 800.0),
    "typed sigmoid": (lambda x: 1 / (1 + np.exp(-x)), mp.sigmoid, 720.0),
    "expm1": (np.expm1, mp.expm1, -800.0),
    "complement": (lambda x: 1 - np.exp(x), lambda x: -mp.expm1(x), -800.0),
    "logaddexp": (lambda x: np.logaddexp(x, 1), lambda x: mp.log(mp.exp(x) + mp.e), -800.0),
    "logsumexp": (lambda x: mg.logsumexp(beside_one(x)), lambda x: mp.log(mp.exp(x) + mp.e), -800.0),
    "weighted logsumexp": (
        lambda x: mg.logsumexp(beside_one(x), b=np.array([2.0, 3])),
        lambda x: mp.log(2 * mp.exp(x) + 3 * mp.e),
        -800.0,
    ),
    "softmax": (lambda x: mg.softmax(beside_one(x))[1], lambda x: mp.sigmoid(1 - x), -800.0),
    "log softmax": (lambda x: np.log(mg.softmax(beside_one(x)))[1], lambda x: mp.log(mp.sigmoid(1 - x)), -800.0),
    "log of a difference": (
        lambda x: np.log(np.exp(0 * x + 400) - np.exp(x)) / 400,
        lambda x: mp.log(mp.exp(400) - mp.exp(x)) / 400,
        -400.0,
    ),
    "erf": (special.erf, mp.erf, 30.0),
    "erfc": (special.erfc, mp.erfc, -30.0),
    "ndtr": (special.ndtr, mp.ncdf, 40.0),
    "log_ndtr": (special.log_ndtr, lambda x: mp.log(mp.ncdf(x)), 40.0),
    "gammainc": (lambda x: special.gammainc(2, x), lambda x: 1 - (1 + x) * mp.exp(-x), 800.0),
    "betainc": (lambda x: special.betainc(1, 2000, x), lambda x: 1 - (1 - x) ** 2000, 0.4),
    "stdtr": (lambda x: special.stdtr(1, x), lambda x: mp.atan(x) / mp.pi, 1e200),
    "norm": (lambda x: np.linalg.norm(np.stack([x, 0 * x + 1e100])) / 1e100, lambda x: mp.hypot(x / 1e100, 1), 1e-250),
    "arctan2": (lambda x: np.arctan2(x, 1e-200), lambda x: mp.atan2(x, 1e-200), 1e160),
    "a tiny power": (lambda x: x**1e-200, lambda x: x ** mp.mpf(1e-200), 1e200),
}


@EXECUTORS
@pytest.mark.parametrize("name", TAILS)
def test_a_huge_factor_after_the_op(name, executor):
    f, exact, x = TAILS[name]
    with mp.workdps(1500):
        slope = float(1e300 * mp.diff(exact, x, h=mp.mpf(abs(x)) * mp.mpf(10) ** -30))
    assert_allclose(run(mg.grad(lambda x: 1e300 * f(x)), executor)(x), slope, rtol=1e-10)
    assert slope != 0


@EXECUTORS
@pytest.mark.parametrize(("before", "after", "u"), [(1e300, 1, 400), (1e300, 1e300, 720), (1, 1e300, 360)])
def test_every_kind_of_derivative(before, after, u, executor):
    def f(x):
        return after * np.tanh(before * x)

    x = u / before
    slope = mp.mpf(after) * before * mp.sech(x * before) ** 2
    node = mg.Node(x)
    f(node).backward()
    slopes = [
        node.grad,
        run(mg.grad(f), executor)(x),
        run(lambda x: mg.jvp(f, x, 1.0)[1], executor)(x),
        run(mg.jacobian(f), executor)(np.full(4, x))[0, 0],
    ]
    assert_allclose(slopes, float(slope), rtol=1e-12)
    assert_allclose(run(mg.grad(mg.grad(f)), executor)(x), float(-2 * before * slope), rtol=1e-12)


@EXECUTORS
def test_a_slope_that_no_factor_makes_up_for_is_zero(executor):
    slopes = run(mg.grad(lambda x: 1e300 * np.sum(np.tanh(x))), executor)(np.array([1e3, 1e5, -np.inf]))
    assert_array_equal(slopes, 0)


@EXECUTORS
def test_in_single_precision(executor):
    slope = run(mg.grad(lambda x: 1e30 * np.tanh(x)), executor)(np.float32(60))
    assert_allclose(slope, 4e30 * np.exp(-120.0), rtol=1e-5)
    assert slope.dtype == np.float32


@EXECUTORS
def test_in_mixed_precision(executor):
    slope = run(mg.grad(lambda x: np.float64(1e30) * np.tanh(x)), executor)(np.float32(60))
    assert_allclose(slope, 4e30 * np.exp(-120.0), rtol=1e-5)
    slope = run(mg.grad(lambda x: 1e-30 * (1e-30 * x.astype(np.float32))), executor)(np.float64(1e30))
    assert_allclose(slope, 1e-60, rtol=1e-5)


@EXECUTORS
def test_in_a_loop_in_single_precision_before_a_factor_in_double(executor):
    def f(x):
        for factor in np.float32([2] * 100 + [0.5] * 100):
            x = x * factor
        return np.float64(2.0**-100) * x

    assert run(mg.grad(f), executor)(np.float32(1)) == 2.0**-100


@EXECUTORS
def test_in_a_loop(executor):
    def f(x):
        total = 0
        for k in range(200):
            total = total + 1e300 * np.tanh(x + k)
        return total

    expected = mp.fsum(1e300 * mp.sech(400 + k) ** 2 for k in range(200))
    assert_allclose(run(mg.grad(f), executor)(400.0), float(expected))


@pytest.mark.parametrize("executor", ["numpy", "native"])
@pytest.mark.parametrize("row", [0, 200_000, 399_999])
@pytest.mark.parametrize("as_data", [np.asarray, lambda x: da.from_array(x, 100_000)])
def test_in_one_row_whichever_thread_takes_it(as_data, row, executor):
    x, is_far = np.ones(400_000), np.arange(400_000) == row
    slope = mg.compile(mg.grad(lambda w, x, size: np.sum(size * np.tanh(w * x))), executor)
    size = as_data(1e300 * is_far)
    for u in (1.0, 400.0):
        x[row] = u
        assert_allclose(slope(1.0, as_data(x), size), float(1e300 * u * mp.sech(u) ** 2))


def test_where_only_a_factor_is_traced():
    slope = mg.compile(lambda size: mg.grad(lambda x: size * np.tanh(x))(400.0))
    assert_allclose(slope(1e300), float(1e300 * mp.sech(400) ** 2))


def test_a_users_op_may_give_its_tails():
    tails = {0: lambda out, x: (1, -x)}
    rise = mg.Elementwise("rise", lambda x: -np.expm1(-x), lambda out, x: np.exp(-x), tails=tails)
    assert_allclose(mg.grad(lambda x: 1e300 * rise(x))(800.0), float(1e300 * mp.exp(-800)))
