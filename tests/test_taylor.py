import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from programs import ACROSS_ROWS, SMOOTH_BINARY, SMOOTH_UNARY, WITHIN_ROWS, generators, programs

import minigraph as mg

PAIR = np.array([1.0, 2.0])
arctangent = mg.Elementwise("arctangent", lambda x: np.arctan(x), lambda out, x: 1 / (1 + x * x))

SERIES = {
    "a product": (lambda x: mg.cos(mg.exp(x)) * mg.sqrt(x), lambda x: mp.cos(mp.exp(x)) * mp.sqrt(x), 0.8),
    "a quotient": (lambda x: mg.sin(x) / mg.cos(x), mp.tan, 0.4),
    "tanh": (mg.tanh, mp.tanh, 0.3),
    "tanh in its tail": (mg.tanh, mp.tanh, 25),
    "a fractional power": (lambda x: (1 + x * x) ** -1.5, lambda x: (1 + x * x) ** -1.5, 0.4),
    "x to the x": (lambda x: x**x, lambda x: x**x, 1.5),
    "a cubic near zero": (lambda x: x**3 + x, lambda x: x**3 + x, 1e-8),
    "a cubic at zero": (lambda x: x**3, lambda x: x**3, 0),
    "a stable form": (lambda z: -mg.log(1 - 1 / (1 + mg.exp(-z))), lambda z: mp.log(1 + mp.exp(z)), 40),
    "logsumexp": (lambda x: mg.logsumexp(x * PAIR), lambda x: mp.log(mp.exp(x) + mp.exp(2 * x)), 0.3),
    "a norm": (lambda x: mg.norm([x, 1.0, x * x]), lambda x: mp.sqrt(x**2 + 1 + x**4), 0.7),
    "matmul": (lambda x: mg.exp(x * PAIR) @ (x + PAIR), lambda x: mp.exp(x) * (x + 1) + mp.exp(2 * x) * (x + 2), 0.7),
    "an unused NaN": (lambda x: mg.where(x > 0, mg.log(x), mg.sqrt(-x)), mp.log, 2),
    "a branch": (lambda x: mg.sin(x) if x > 0 else x, mp.sin, 1),
    "a squared kink": (lambda x: mg.abs(x) ** 2, lambda x: x * x, 0),
    "a derivative": (mg.grad(lambda x: x**3 * mg.exp(x)), lambda x: (3 + x) * x * x * mp.exp(x), 0),
    "a user's op": (arctangent, mp.atan, 0.5),
    "NumPy's spelling": (lambda x: np.log1p(np.square(x)), lambda x: mp.log(1 + x * x), 0.5),
    "x itself": (lambda x: x, lambda x: x, 3),
    "a constant": (lambda x: 3, lambda x: 3 + 0 * x, 1),
}


@pytest.mark.parametrize("name", SERIES)
def test_order_twenty_to_eleven_digits(name):
    f, exact, at = SERIES[name]
    with mp.workdps(60):
        want = [float(c) for c in mp.taylor(exact, mp.mpf(at), 20)]
    assert_allclose(mg.taylor(f, at, 20).coef, want, rtol=1e-11)


@given(programs(SMOOTH_UNARY | WITHIN_ROWS | ACROSS_ROWS, SMOOTH_BINARY, max_steps=4), generators)
def test_it_agrees_with_nested_gradients(program, rng):
    start, direction, weights = rng.normal(size=(3, 2, 3))

    def f(t):
        return mg.sum(weights * program(start + t * direction))

    derivative, want = f, []
    for k in range(4):
        want.append(derivative(0.3) / math.factorial(k))
        derivative = mg.grad(derivative)
    assert_allclose(mg.taylor(f, 0.3, 3).coef, want, rtol=1e-8, atol=1e-11)


def test_a_higher_order_calls_on_no_more_rules():
    calls = []
    traced = mg.Elementwise("traced", lambda x: np.exp(x), lambda out, x: calls.append(None) or out)

    def nodes_made(order):
        before = mg.Node(0).serial
        mg.taylor(lambda x: mg.tanh(traced(x)) * (1 + x * x) ** 0.3 / mg.cos(x) + mg.softplus(x), 0.1, order)
        return mg.Node(0).serial - before

    assert nodes_made(10) == nodes_made(100)
    assert len(calls) == 2


@pytest.mark.parametrize("at", [1e-10, 0.3, 1e17])
def test_the_polynomial_takes_x_itself(at):
    series = mg.taylor(mg.log, at, 12)
    assert series(at) == math.log(at)
    assert series(1.02 * at) == pytest.approx(math.log(1.02 * at), rel=1e-14)
    assert series.deriv()(at) == pytest.approx(1 / at, rel=1e-14)
    assert mg.taylor(lambda x: x * x, -at, 2)(-2 * at) == pytest.approx(4 * at * at, rel=1e-14)


def test_a_tie_inside_logsumexp_is_no_kink():
    assert_allclose(mg.taylor(lambda x: mg.logsumexp(x * PAIR), 0, 2).coef, [math.log(2), 1.5, 0.125], rtol=1e-14)


def test_low_orders_and_outer_variables():
    weight = mg.Node(3.0)
    assert list(mg.taylor(lambda x: weight * mg.exp(x), 0, 0).coef) == [3]
    assert list(mg.taylor(lambda x: weight * mg.exp(x), 0, 1).coef) == [3, 3]


@pytest.mark.parametrize("order", [1, 8])
@pytest.mark.parametrize(
    ("f", "at", "cause"),
    [
        (mg.log, 0, "log"),
        (mg.log, -1, "log"),
        (lambda x: mg.sin(x) / x, 0, "div"),
        (lambda x: mg.exp(-1 / x**2), 0, "div"),
        (lambda x: 1 + mg.sqrt(x), 0, "sqrt"),
        (lambda x: x**2.5, 0, "power"),
        (lambda x: mg.abs(x) ** 3, 0, "abs"),
        (lambda x: mg.relu(x - 1), 1, "relu"),
        (lambda x: mg.max([x, -x]), 0, "max"),
        (lambda x: mg.norm([x, x]), 0, "norm"),
        (lambda x: mg.where(x == 0, 1, mg.sin(x) / x), 0, "it switches"),
        (lambda x: x * (x > 0), 0, "it switches"),
    ],
)
def test_a_point_with_no_series(f, at, cause, order):
    with pytest.raises(ValueError, match=f"no Taylor series at {at}: {cause}"):
        mg.taylor(f, at, order)


@pytest.mark.parametrize(
    ("f", "at", "order", "message"),
    [
        (mg.log, 1e-20, 20, "overflows at order 16"),
        (mg.exp, 0, -1, "whole number"),
        (mg.exp, 0, 2.5, "whole number"),
        (mg.exp, [0, 1], 2, "one finite number"),
        (mg.exp, math.inf, 2, "one finite number"),
        (lambda x: x * PAIR, 0, 2, "single number"),
    ],
)
def test_bad_input(f, at, order, message):
    with pytest.raises(ValueError, match=message):
        mg.taylor(f, at, order)


def test_a_series_that_rounding_swamps_is_refused():
    def sinc(x):
        return mg.sin(x) / x

    with pytest.raises(ValueError, match=r"Rounding swamps the series at 0\.001 from order [45]"):
        mg.taylor(sinc, 0.001, 20)
    np.testing.assert_allclose(mg.taylor(sinc, 0.001, 2).coef, [1, -0.001 / 3, -1 / 6], rtol=1e-6)


@pytest.mark.parametrize("f", [lambda x: mg.sin(x) ** 2 + mg.cos(x) ** 2 - 1, lambda x: mg.log(mg.exp(x)) - x])
def test_rounding_in_coefficients_that_are_zero_is_harmless(f):
    np.testing.assert_allclose(mg.taylor(f, 0.7, 20).coef, 0, atol=1e-14)
