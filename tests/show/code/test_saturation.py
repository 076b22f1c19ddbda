"""The printed slopes keep their digits where a unit saturates, and the textbook's forms stay in sight."""

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose
from printed import assert_code_is_right, code_of, function_in

import minigraph as mg

ONE_HOT = np.eye(3)[[0, 2]]
WEIGHTS = np.array([[1.0, 2, 4], [3, 7, 5]])
REFUSALS = (AssertionError, FloatingPointError)


def slope_of(f, built_at=0.5):
    value_and_grad = function_in(code_of(f(mg.Node(built_at, "x"))))
    return lambda x: value_and_grad(x)[1]["x"]


def cross_entropy(a, Y):
    return -np.mean(Y * np.log(a) + (1 - Y) * np.log(1 - a))


def typed_softmax(z):
    return np.exp(z) / np.sum(np.exp(z), axis=1, keepdims=True)


def recurrent(z, Y):
    h = z / 100
    for _ in range(6):
        h = np.tanh(z + h / 2) * mg.sigmoid(z - h)
    return np.sum(h * Y)


@pytest.mark.parametrize("x", [0.0, 5.0, 20.0, -20.0, 100.0, -250.0])
def test_the_slope_of_tanh(x):
    assert_allclose(slope_of(lambda x: 1e20 * np.tanh(x))(x), 1e20 / np.cosh(x) ** 2, rtol=1e-13)


@pytest.mark.parametrize("sigmoid", [mg.sigmoid, lambda x: 1 / (1 + np.exp(-x))])
@pytest.mark.parametrize("x", [0.0, 20.0, 40.0, -40.0, 500.0])
def test_the_slope_of_a_sigmoid(sigmoid, x):
    assert_allclose(slope_of(sigmoid)(x), 0.25 / np.cosh(x / 2) ** 2, rtol=1e-13)


@pytest.mark.parametrize("pattern", [(False,), (True,), (True, False)])
@pytest.mark.parametrize(
    "loss",
    [
        lambda z, Y: cross_entropy(mg.sigmoid(z), Y),
        lambda z, Y: cross_entropy(1 / (1 + np.exp(-z)), Y),
        lambda z, Y: -np.sum(Y * np.log(mg.softmax(z))),
        lambda z, Y: -np.mean(np.log(typed_softmax(z)[np.arange(2), np.array([0, 2])])),
        lambda z, Y: np.sum(WEIGHTS * mg.softmax(z)),
        lambda z, Y: np.sum(WEIGHTS * typed_softmax(z) ** 2),
        recurrent,
    ],
)
def test_a_confident_model_has_every_digit_of_its_gradient(loss, pattern):
    logits = (2 * ONE_HOT - 1) * (1 + WEIGHTS / 10)
    batches = [{"z": size * logits, "Y": ONE_HOT} for size in (1, 5, 30, -30, 100)]
    assert_code_is_right(loss, *batches, pattern=pattern, atol=0)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (np.tanh, 400.0),
        (np.tanh, 720.0),
        (mg.sigmoid, 800.0),
        (lambda x: np.logaddexp(x, 1), -800.0),
        (lambda x: mg.softmax(np.stack([x, 0 * x]))[0], 800.0),
        (lambda x: mg.logsumexp(np.stack([x, 0 * x])), -800.0),
        (lambda x: cross_entropy(mg.sigmoid(x), mg.constant(1.0)), 800.0),
        (scipy.special.log_ndtr, 40.0),
    ],
)
def test_a_slope_that_underflows_beside_a_huge_factor_is_refused(f, x):
    weight = 1e300 if x == 720 else 1  # a second factor, as that slope is 1e-625
    root = mg.constant(2.0, "k") * (weight * f(mg.Node(0.5, "x")))
    with pytest.raises(REFUSALS):
        function_in(code_of(root))(x=x, k=1e300)


def test_a_tanh_far_out_gives_no_warning():
    assert_code_is_right(lambda x: np.sum(np.tanh(x)), {"x": np.array([0.5, 800, -1e9])})


def test_the_textbooks_slopes_stand_in_comments():
    z = mg.Node(np.ones(2), "z")
    code = code_of(np.sum(mg.sigmoid(np.tanh(z).named("h")).named("a") ** 2))
    assert "# da * a * (1 - a) on paper" in code
    assert "# dh * (1 - h ** 2) on paper" in code


@pytest.mark.parametrize(("bessel", "sign"), [(scipy.special.iv, 1), (scipy.special.jv, -1)])
@pytest.mark.parametrize("x", [1e-200, -1e-200, 1e-50, 0.0])
def test_a_bessel_function_near_zero(bessel, sign, x):
    assert_allclose(slope_of(lambda x: 1e200 * bessel(0, x))(x), sign * 1e200 * x / 2, rtol=1e-12)


@pytest.mark.parametrize("x", [-2.5, -1e12 - 0.5])
def test_betaln_beside_a_tiny_argument_left_of_zero(x):
    def f(x):
        return scipy.special.betaln(x, 1e-9)

    assert_allclose(slope_of(f)(x), mg.grad(f)(x), rtol=1e-6)


def test_two_constants_whose_product_overflows():
    assert_allclose(slope_of(lambda x: 1 / (x * 1e300 * 1e20 + 400))(4e-298), -6.25e274)
