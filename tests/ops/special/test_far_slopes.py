"""Slopes at large arguments, where the usual formula cancels, or the slope alone is too small for a float."""

import pickle

import mpmath as mp
import numpy as np
import pytest
import scipy.special as sp
import scipy.stats
from numpy.testing import assert_allclose
from printed import code_of, function_in

import minigraph as mg
from minigraph import stats
from minigraph.scipy.special import polygamma


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def scaled_i(n):
    return lambda x: mp.besseli(n, abs(x)) * mp.exp(-abs(x)) * mp.sign(x) ** int(n)


def scaled_k(n):
    return lambda x: mp.besselk(n, x) * mp.exp(x)


FAR = [19.0, 21.0, 900.0, 2500.0, 4e4, 1e8, 1e17, 1e100]
FUNCTIONS = {
    "erfcx": (sp.erfcx, lambda x: mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi), [*FAR, 1e200]),
    "dawsn": (sp.dawsn, lambda x: x * mp.hyp1f1(1, 1.5, -x * x), [*FAR, -1e8, 1e200]),
    "i0e": (sp.i0e, scaled_i(0), [*FAR, -1e8, 1e250]),
    "i1e": (sp.i1e, scaled_i(1), [*FAR, -1e8, 1e250]),
    "k0e": (sp.k0e, scaled_k(0), FAR),
    "k1e": (sp.k1e, scaled_k(1), FAR),
    "ive": (lambda x: sp.ive(2.5, x), scaled_i(2.5), FAR[:6]),
    "kve": (lambda x: sp.kve(7.5, x), scaled_k(7.5), FAR[:6]),
    "trigamma": (lambda x: polygamma(1, x), lambda x: mp.psi(1, x), [1e16, 1e18, 1e200]),
    "betaln": (lambda x: sp.betaln(x, 2.5), lambda x: log_beta(x, 2.5), FAR),
    "beta": (lambda x: sp.beta(2.5, x), lambda x: mp.exp(log_beta(x, 2.5)), FAR),
    "binom": (lambda x: sp.binom(x, 2.5), lambda x: mp.exp(-log_beta(x - 1.5, 3.5)) / (x + 1), FAR),
    "xlogy": (lambda x: sp.xlogy(1e-200, x), lambda x: 1e-200 * mp.log(x), [1e200]),
    "xlog1py": (lambda x: sp.xlog1py(1e-200, x), lambda x: 1e-200 * mp.log1p(x), [1e200]),
    "rel_entr in x": (lambda x: sp.rel_entr(x, 1e-200), lambda x: x * mp.log(x / 1e-200), [1e200]),
    "rel_entr in y": (lambda x: sp.rel_entr(1e-200, x), lambda x: 1e-200 * mp.log(1e-200 / x), [1e200]),
    "stdtr": (lambda x: sp.stdtr(2.0, x), lambda x: (1 + x / mp.sqrt(2 + x * x)) / 2, [-1e16, -1e18, -1e120]),
}


def derivatives(exact, x):
    with mp.workdps(50 if abs(x) < 1e5 else 400):
        step = mp.mpf(x) / 10**14
        below, value, above = exact(x - step), exact(mp.mpf(x)), exact(x + step)
        return (above - below) / 2 / step, (above + below - 2 * value) / step**2


@pytest.mark.parametrize(("name", "x"), [(name, x) for name, (*_, points) in FUNCTIONS.items() for x in points])
def test_a_slope_keeps_its_digits(name, x):
    function, exact, _ = FUNCTIONS[name]
    slope, curvature = derivatives(exact, x)
    size = 1.0 if abs(curvature) > 1e-300 else 1e280

    def f(x):
        return size * function(x)

    assert_allclose([mg.grad(f)(x), mg.compile(mg.grad(f))(x)], float(size * slope), rtol=1e-9)
    assert_allclose(mg.grad(mg.grad(f))(x), float(size * curvature), rtol=1e-7, atol=1e-310)
    printed = function_in(code_of(f(mg.Node(2.0, "x"))))
    try:
        assert_allclose(printed(x)[1]["x"], float(size * slope), rtol=1e-9)
    except FloatingPointError:
        assert abs(x) >= 1e100


@pytest.mark.parametrize("name", ["erfcx", "dawsn", "i0e", "k1e", "betaln"])
def test_so_it_does_in_float32(name):
    function, exact, _ = FUNCTIONS[name]
    x = np.float32([20, 90, 900, 2e4, 1e7])
    found = mg.grad(lambda x: np.sum(function(x)))(x)
    assert found.dtype == np.float32
    assert_allclose(found, [float(derivatives(exact, float(each))[0]) for each in x], rtol=1e-6)


@pytest.mark.parametrize("df", [1e3, 1e5, 1e8, 1e10])
def test_a_t_that_is_nearly_normal_has_a_slope_in_its_degrees_of_freedom(df):
    def exact(df):
        return -(df + 1) / 2 * mp.log1p(1 / df) - log_beta(df / 2, 0.5) - mp.log(df) / 2

    assert_allclose(mg.grad(lambda df: stats.t.logpdf(1.0, df))(df), float(derivatives(exact, df)[0]), rtol=1e-5)


def central_difference(f, x, step):
    return (f(x + step) - f(x - step)) / ((x + step) - (x - step))


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
@pytest.mark.parametrize("n", [1e4, 1e6])
def test_the_tails_of_large_shapes_have_scipys_slopes(n, run):
    spread = n**0.5
    for f, x, scale in [
        (lambda x: sp.gammainc(n, x), n + spread, spread),
        (lambda a: sp.gammaincc(a, n + spread), n, spread),
        (lambda x: sp.betainc(n, n, x), 0.5 + 0.2 / spread, 0.3 / spread),
        (lambda a: sp.betainc(a, n, 0.5 + 0.2 / spread), n, spread),
        (lambda b: sp.betainc(3.0, b, 4 / n), n, n),
    ]:
        assert_allclose(run(mg.grad(f))(x), central_difference(f, x, scale / 1000), rtol=2e-6)


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_and_those_of_huge_shapes_have_the_normals(run):
    """SciPy's own beta tails and density lose digits here in some versions."""
    n, bell = 1e14, np.exp(-0.5) / np.sqrt(2 * np.pi)
    spread = (8 * n) ** -0.5
    by_a, by_x = run(mg.grad(sp.gammainc, (0, 1)))(n, n + n**0.5)
    assert_allclose([-by_a, by_x], bell / n**0.5, rtol=1e-6)
    by_a, by_x = run(mg.grad(sp.betainc, (0, 2)))(n, n, 0.5 + spread)
    assert_allclose([-4 * n * by_a, by_x, stats.beta.pdf(0.5 + spread, n, n)], bell / spread, rtol=1e-6)
    assert_allclose(run(mg.grad(sp.betainc, 1))(3.0, n, 4 / n), 4 / n * scipy.stats.gamma.pdf(4, 3), rtol=1e-6)


def test_and_so_has_their_printed_code():
    printed = function_in(code_of(sp.gammainc(mg.constant(2.0, "a"), mg.Node(1.0, "x"))))
    for a, x in [(1e12, 1e12 + 1e6), (2.0, 3.0), (1.0, 0.0)]:
        assert_allclose(printed(x, a)[1]["x"], mg.grad(sp.gammainc, 1)(a, x), rtol=1e-9)


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
@pytest.mark.parametrize("k", [2.0, 5.0, 2.5, -2.0, -1.3])
@pytest.mark.parametrize("n", [0.0, 1e-15, 1.0, 1 + 1e-15, 1.5, 3.0, 7.0, -0.7, -1 + 1e-6, -2.7])
def test_binom_has_two_derivatives_at_its_zeros_and_beside_its_poles(n, k, run):
    def f(x):
        return sp.binom(x[0], x[1])

    with mp.workdps(60):
        point = mp.mpf(n), mp.mpf(k)
        slopes, curvatures = (
            [float(mp.diff(mp.binomial, point, orders)) for orders in each]
            for each in ([(1, 0), (0, 1)], [(2, 0), (1, 1), (1, 1), (0, 2)])
        )
    for derivative, expected in (mg.grad, slopes), (mg.hessian, curvatures):
        assert_allclose(
            run(derivative(f))(np.array([n, k])).ravel(), expected, 1e-7, 1e-9 + 1e-18 * np.max(np.abs(expected))
        )


@pytest.mark.parametrize(
    ("name", "method", "args"),
    [
        ("binom", "logpmf", (3, 10**6, np.float32(1e-6))),
        ("poisson", "pmf", (10**6, np.float32(1001000))),
        ("gamma", "pdf", (np.float32(1000300), 1e6)),
        ("beta", "pdf", (np.float32(0.501), 1e5, 1e5)),
        ("binom", "pmf", (3, 1e15, 1e-15)),
        ("binom", "pmf", (0, 1e15, 0.0)),
        ("nbinom", "pmf", (40, 1e12, 1 - 4e-12)),
        ("expon", "logcdf", (40.0,)),
        ("uniform", "logsf", (1e-20,)),
    ],
)
def test_a_distribution_keeps_as_many_digits_as_scipys(name, method, args):
    expected = getattr(getattr(scipy.stats, name), method)(*map(float, args))
    assert_allclose(getattr(getattr(stats, name), method)(*args), expected, rtol=2e-6)


def test_the_negative_binomial_has_its_slope_for_a_tiny_n_and_in_float32():
    slope = mg.grad(stats.nbinom.logpmf, 1)
    assert_allclose([slope(0, n, 0.5) for n in (1e-17, 1.0, 1e17)], np.log(0.5))
    p = np.float32(0.99996)
    assert_allclose(slope(3, np.float32(1e5), p), slope(3, 1e5, float(p)), rtol=1e-5)


def test_a_slope_in_a_shape_that_has_no_digits_left_is_nan():
    slope = mg.grad(sp.gammaincc)
    assert_allclose(slope(1e-8, 0.5), sp.exp1(0.5), rtol=1e-6)
    with pytest.warns(mg.NotFiniteWarning):
        assert np.isnan(slope(1e-14, 0.5))


def test_the_log_of_a_nearly_certain_failure_keeps_its_digits():
    assert_allclose(stats.bernoulli.logcdf(0, 1e-20), -1e-20)


def test_a_mixed_derivative_at_the_edge_of_the_support_is_not_a_silent_zero():
    with pytest.warns(mg.NotFiniteWarning):
        assert np.isnan(mg.hessian(lambda v: stats.nbinom.cdf(0, v[0], v[1]))(np.array([2.5, 1.0]))[0, 1])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_graph_pickles(name):
    node = FUNCTIONS[name][0](mg.Node(3.0))
    assert pickle.loads(pickle.dumps(node)).op is node.op


@pytest.mark.parametrize(("a", "b"), [(2.5, 1e-30), (2.5, 1e-6), (1e-100, 1e-200), (-2.5, 1e-9), (1e200, 1e-200)])
def test_the_slope_of_betaln_beside_a_tiny_argument(a, b):
    with mp.workdps(600):
        exact = float(1e200 * (mp.digamma(a) - mp.digamma(mp.mpf(a) + b)))
    slope = mg.grad(lambda a, b: 1e200 * sp.betaln(a, b))
    assert_allclose([slope(a, b), mg.compile(slope)(a, b)], exact, rtol=1e-9)


@pytest.mark.parametrize("x", [1e-200, 1e-306])
@pytest.mark.parametrize("order", [0, 1.5, 2])
@pytest.mark.parametrize(("f", "sign"), [(sp.iv, 1), (sp.jv, -1)])
def test_the_slope_of_a_bessel_function_where_scipys_next_order_underflows(f, sign, order, x):
    leading_term = (x / 2) ** (order - 1) / sp.gamma(order) / 2 if order else sign * x / 2
    slope = mg.grad(lambda x: f(order, x))
    assert_allclose([slope(x), mg.compile(slope)(x)], leading_term, rtol=1e-12)
