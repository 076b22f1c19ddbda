"""Printed code whose factors are huge or tiny, at other numbers than it was printed for."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from printed import code_of, function_in

import minigraph as mg

EXACT = vars(mpmath) | {"arctan": mpmath.atan, "arctan2": mpmath.atan2, "sum": lambda x: x}


def assert_slope_is_right(formula, printed_at, x):
    f, exact = (eval(f"lambda x: sum({formula})", dict(names)) for names in (vars(np), EXACT))
    value_and_grad = function_in(code_of(f(mg.Node(np.full(1, printed_at), "x"))))
    with mpmath.workdps(700):
        slope = float(mpmath.diff(exact, mpmath.mpf(x)))
    with np.errstate(over="ignore"):
        assert_allclose(value_and_grad(np.full(1, x))[1]["x"], slope, rtol=1e-10, atol=1e-14 * (abs(slope) < 1e-100))


@pytest.mark.parametrize(
    "formula",
    [
        "log(arctan2(1, sinh(x)))",
        "log(hypot(sinh(x), 1))",
        "sinh(x) * (1 / cosh(x))",
        "sinh(x / 2) * cosh(x) ** -0.5",
        "arctan2(1, sinh(x)) * sinh(x)",
        "(sinh(x) ** -0.5) ** -0.5",
        "exp(x) * log(cosh(x / 2))",
        "(exp(-x) / sum(exp(-x / 2)) / sum(exp(-x / 2) + exp(-x))) ** 2 * x",
        "(sum(sinh(x)) / cosh(x)) ** 2 * x",
    ],
)
@pytest.mark.parametrize("x", [3.0, 400.0, 600.0])
def test_exponentials(formula, x):
    assert_slope_is_right(formula, 2.0, x)


@pytest.mark.parametrize("formula", ["sinh(x) * cosh(x) ** (-x / 400)", "(sinh(x) * exp(-x) * cosh(x / 2)) ** -1.5"])
def test_exponentials_until_a_gradient_underflows(formula):
    for x in (3.0, 400.0):
        assert_slope_is_right(formula, 2.0, x)
    with pytest.raises(FloatingPointError):
        assert_slope_is_right(formula, 2.0, 600.0)


@pytest.mark.parametrize(
    ("formula", "x"),
    [
        ("log(arctan2(1, x))", 1e90),
        ("log(2 + (1e70 / x) * (1e50 / x)) * 1e70", 1e60),
        ("(x + 1e70) / (x * x) * 1e70", 1e110),
        ("(x / 2e30) ** 12 * 1e30", 3e30),
        ("x**600 * (2 - x) ** 700", 1.0),
        ("((x + 1e30) / (2 * x)) ** 12 * x", 1e30),
        ("x**170 * exp(-x) / 7.257415615307994e306 * 1e40", 60.0),
        ("x * 1e300 * 1e-200 * 1e-200 * 1e50", 1.0),
    ],
)
def test_large_inputs_and_constants(formula, x):
    assert_slope_is_right(formula, 2.0, x)


def test_a_graph_of_extreme_numbers_gets_code_for_them():
    assert_slope_is_right("hypot(x**2, 3 * x)", 1e110, 1e111)


def test_a_loop():
    def f(x):
        total = 0
        for _ in range(8):
            x = x + 1
            total = total + x * np.sinh(x) / np.cosh(x)
        return total

    code = code_of(mg.record(f)(2.0))
    assert "for t in" in code
    assert_allclose(function_in(code)(400.0)[1]["x"], 8)


def test_ordinary_formulas_need_no_helper():
    mu, sigma, x = mg.Node(0.5, "mu"), mg.Node(2.0, "sigma"), mg.constant(np.arange(3.0), "x")
    for L in (np.sum((x - mu) ** 2 / (2 * sigma**2)), np.sum((sigma * np.exp(-mu * x) - x) ** 2)):
        assert "safe_product" not in code_of(L)
        assert "nudge" not in code_of(L)


def rounds_of_sech(x):
    total = 0
    for k in range(8):
        total = total + np.sum(1 / np.cosh(x + k).named(f"c{k}"))
    return total


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.sum(1 / np.cosh(x).named("c")),
        lambda x: np.sum((np.exp(x / 3) + np.sinh(x)) ** -1.5),
        lambda x: np.sum(1 / (np.array([[1.0, 0], [1, 1]]) @ np.cosh(x))),
        lambda x: np.sum(1 / np.cumsum(np.cosh(x))),
        lambda x: np.sum(np.arctan2(np.array([1.0, 2.0]), np.cosh(x[1]))),
        lambda x: np.sum(np.exp(x[1] / 10) / np.hypot(np.cosh(x[1]).named("c"), np.array([1.0, 2.0]))),
        lambda x: np.sum(np.cosh(x[1] / 10) * np.arctan2(np.array([1.0, 2.0]), np.cosh(x[1]))),
        rounds_of_sech,
    ],
)
def test_a_gradient_that_underflows_on_the_way_is_refused(f):
    value_and_grad = function_in(code_of(mg.record(lambda x: f(x))(np.ones(2))))
    for x in np.array([[1.0, 3.0], [2.0, 200.0]]):
        assert_allclose(value_and_grad(x)[1]["x"], mg.grad(f)(x), rtol=1e-12)
    with pytest.raises(FloatingPointError, match="underflow"):
        value_and_grad(np.array([1.0, 400.0]))


def planck(p):
    return np.sum(1 / np.expm1(np.array([1.0, 2.0, 500.0]) / p[0]).named("e")) + (p[1] - 1) ** 2


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (planck, [1.0, 1.0]),
        (lambda x: np.sum(np.where(x < 10, 1 / np.cosh(x).named("c"), 0)), [1.0, 200.0]),
        (lambda x: np.sum(np.array([1.0, 0]) / np.cosh(x).named("c")), [1.0, 600.0]),
    ],
)
def test_a_slope_that_is_right_is_not_refused(f, x):
    code = code_of(f(mg.Node(np.full(2, 5.0), "x")))
    assert "nudge" in code
    assert_allclose(function_in(code)(x)[1]["x"], mg.grad(f)(np.array(x)), rtol=1e-12)


def test_underflows_on_both_sides_do_not_hide_each_other():
    root = np.sum(np.array([1.0, 2]) / np.cosh(mg.Node(1.0, "x") - mg.constant([-1.0, 1], "d")).named("c"))
    with pytest.raises(FloatingPointError):
        function_in(code_of(root))(0.0, [-400, 400])


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: 1 / ((x**6).named("a") ** 2).named("b"), 1e14),
        (lambda x: 1 / ((x**4).named("a") + 16).named("d"), 1e45),
        (lambda x: 1e40 / (1 + x**2).named("d"), 1e90),
        (lambda x: (x * x * x).named("c") ** -1, 1e55),
        (lambda x: (1 / x).named("r") ** -2, 1e-114),
    ],
)
def test_a_polynomial_is_refused_where_its_gradient_underflows(f, x):
    value_and_grad = function_in(code_of(f(mg.Node(2.0, "x"))))
    assert_allclose(value_and_grad(1e5)[1]["x"], mg.grad(f)(1e5), rtol=1e-12)
    with pytest.raises(FloatingPointError):
        value_and_grad(x)
