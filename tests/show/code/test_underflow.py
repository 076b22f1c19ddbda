"""Printed code, called with numbers at which a product on the way back leaves the range of floats."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from printed import code_of, function_in

import minigraph as mg


def printed(f, *args):
    return function_in(code_of(mg.record(f)(*args)))


def recurrence(h, rates):
    for rate in rates:
        h = rate * h
    return h


def recurrence_with_tails(h, rates):
    for rate in rates:
        h = np.exp(rate) * h
    return h


def two_layers(W, V, x):
    return np.sum(mg.sigmoid(V @ np.tanh(W @ x)))


@pytest.mark.parametrize(
    ("f", "extreme"),
    [
        (lambda x, y, p, q: (x * y).named("u") * p * q, [1, 1e300, 1e-200, 1e-200]),
        (lambda x, y, p, q: (x * y).named("u") * p * q, [0, 1e300, 1e-200, 1e-200]),
        (lambda x, y, p, q: np.cosh(x * y).named("u") * p * q, [1, 600, 1e-200, 1e-200]),
        (lambda x, y, p, q: np.log1p(((x - y) / p) ** 2) * q, [2e-170, 1e-170, 1e-170, 1]),
        (lambda x, y, p, q: np.arctan(x / y) * p * q, [1e160, 1e160, 1, 1]),
    ],
)
def test_a_product_that_leaves_the_range_is_refused(f, extreme):
    value_and_grad = function_in(code_of(f(*(mg.Node(1.5 + k, name) for k, name in enumerate("xypq")))))
    ordinary = [0.5, 1.0, 2.0, 3.0]
    assert_allclose(value_and_grad(*ordinary)[1]["x"], mg.grad(f, (0, 1, 2, 3))(*ordinary)[0], rtol=1e-6)
    with pytest.raises(FloatingPointError, match="flow"):
        value_and_grad(*extreme)


def test_so_is_an_overflow_that_a_root_would_hide():
    x, y, p = (mg.Node(np.ones(1), name) for name in "xyp")
    value_and_grad = function_in(code_of(np.sum(np.sqrt(np.exp(x) * (y / p))).named("L")))
    with pytest.raises(FloatingPointError, match="overflow"):
        value_and_grad([600], [1e87], [1e86])


@pytest.mark.parametrize(("f", "spell"), [(recurrence, np.array), (recurrence_with_tails, np.log)])
def test_a_loop_whose_gradient_vanishes_and_then_grows_is_refused(f, spell):
    value_and_grad = printed(f, 1.0, spell(np.ones(64)))
    assert_allclose(value_and_grad(0.0, spell([1e5] * 31 + [1e-5] * 33))[1]["h"], 1e-10)
    with pytest.raises(FloatingPointError, match="underflow"):
        value_and_grad(0.0, spell([1e10] * 31 + [1e-10] * 33))


def test_a_network_refuses_data_so_large_that_it_could_bring_an_underflow_back():
    one = np.ones((1, 1))
    value_and_grad = printed(two_layers, one, one, np.ones(1))
    assert value_and_grad(one, -1e-20 * one - 950, np.ones(1))[1]["W"] == pytest.approx(0, abs=1e-300)
    assert_allclose(value_and_grad(1e-20 * one, one, [1e20])[1]["W"], mg.grad(two_layers)(1e-20 * one, one, [1e20]))
    with pytest.raises(AssertionError, match="underflow"):
        value_and_grad(1e-299 * one, 3e-305 * one, [1e300])


def mixture(means, sigma, x):
    return np.sum(np.log(np.sum(np.exp(-((x[:, None] - means) ** 2) / (2 * sigma**2)) / sigma, axis=1)))


def hidden_markov(means, sigma, x):
    alpha, total = np.ones(3) / 3, 0
    for each in x:
        alpha = (alpha @ (0.1 + 0.7 * np.eye(3))) * np.exp(-(((each - means) / sigma) ** 2) / 2)
        total, alpha = total + np.log(alpha.sum()), alpha / alpha.sum()
    return total


def gaussian_process(means, sigma, x):
    factor = np.linalg.cholesky(np.exp(-((x[:, None] - x) ** 2) / (2 * sigma**2)) * means[1] + np.eye(len(x)))
    return np.sum(np.linalg.solve(factor, np.sin(x)) ** 2) + np.sum(np.log(np.diag(factor)))


@pytest.mark.parametrize("f", [mixture, hidden_markov, gaussian_process])
def test_tails_that_underflow_are_not_refused(f):
    args = np.array([0, 20, 38.0]), 1.0, np.linspace(-1, 40, 30)
    assert_allclose(printed(f, *args)(*args)[1]["means"], mg.grad(f)(*args), rtol=1e-8)


def test_numpys_settings_are_left_as_they_were():
    before = np.geterr()
    printed(lambda x, y: np.arctan(x / y), 1.0, 1.0)(1e50, 1.0)
    assert np.geterr() == before


def test_float32_is_computed_in_float64():
    x = np.float32([50])
    assert_allclose(printed(lambda x: np.sum(1 / np.cosh(x).named("c")), x / 50)(x)[1]["x"], -2 * np.exp(-50.0))


def test_so_is_what_follows_a_cast_to_float32():
    x, p = mg.Node(1.0, "x"), mg.Node(1.0, "p")
    single = p.astype("f").named("single")
    assert_allclose(function_in(code_of(x * 1e30 * single * single))(1.0, 1e-25)[1]["x"], 1e-20, rtol=1e-6)


def test_the_textbooks_first_models_need_no_guard():
    w, sigma = mg.Node(np.ones(2), "w"), mg.Node(2.0, "sigma")
    X, y = mg.constant(np.ones((3, 2)), "X"), mg.constant(np.array([0.0, 1, 1]), "y")
    a = mg.sigmoid(X @ w)
    logistic = -np.mean(y * np.log(a) + (1 - y) * np.log(1 - a))
    for L in (logistic, np.mean((X @ w - y) ** 2), np.sum(np.log(sigma) + y**2 / (2 * sigma**2))):
        assert "seterr" not in code_of(L)


def test_a_gradient_that_constants_shrink_round_by_round_is_refused():
    def shrink(x, y):
        h = x * y
        for _ in range(70):
            h = h / 1e5
        return h

    value_and_grad = printed(shrink, 1.0, 1.0)
    assert value_and_grad(1.0, 1.0)[1]["x"] == 0
    with pytest.raises(FloatingPointError):
        value_and_grad(1.0, 1e300)


def in_rounds(A, u):
    for _ in range(6):
        u = A @ u
    return u


@pytest.mark.parametrize(("apply", "last"), [(np.matmul, 1e-200), (np.linalg.solve, 1e200), (in_rounds, 1e-33)])
def test_an_underflow_that_numpy_does_not_report_is_refused(apply, last):
    def f(x, y, A, p):
        return np.sum(p * apply(A, (x * y).named("u")))

    ones, A = np.ones((300, 300)), np.eye(300)
    value_and_grad = printed(f, ones, ones, A, ones)
    assert_allclose(value_and_grad(ones, ones, A, ones)[1]["x"], ones)
    y, p = ones.copy(), ones.copy()
    y[-1, -1], p[-1, -1], A[-1, -1] = 1e300, 1e-200, last  # in the share of BLAS's last thread
    with pytest.raises((AssertionError, FloatingPointError), match="underflow"):
        value_and_grad(ones, y, A, p)


def test_a_gradient_that_only_vanishes_is_not_refused():
    def recurrent(W, h):
        for _ in range(400):
            h = np.tanh(W @ h)
        return np.sum(h)

    assert_allclose(printed(recurrent, np.eye(2), np.ones(2))(np.eye(2) / 10, np.ones(2))[1]["W"], 0, atol=1e-300)


def random_formula(rng, depth):
    if not depth:
        return rng.choice(list("xypq"))
    form = rng.choice(["({} * {})", "({} * {})", "({} / {})", "({} + {})", "np.sqrt({})", "({} ** 2)", "np.log1p({})"])
    return form.format(random_formula(rng, depth - 1), random_formula(rng, rng.integers(depth)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_formulas_at_extreme_numbers_are_right_or_refused():
    rng, compared = np.random.default_rng(0), 0
    for _ in range(60):
        f = eval(f"lambda x, y, p, q: x * y * {random_formula(rng, 3)} / p / q")
        value_and_grad = function_in(code_of(f(*(mg.Node(1.5, name) for name in "xypq"))))
        for args in 10 ** rng.uniform(-200, 200, (30, 4)):
            with contextlib.suppress(FloatingPointError):
                with np.errstate(all="raise"):  # the function itself must stay in range
                    size = f(*args) / args
                found, slopes = list(value_and_grad(*args)[1].values()), mg.grad(f, (0, 1, 2, 3))(*args)
                if np.isfinite([found, slopes]).all():
                    assert np.all(abs(np.subtract(found, slopes)) <= 1e-9 * size + 1e-238), (f(*args), args)
                    compared += 1
    assert compared > 200
