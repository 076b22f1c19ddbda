"""The three verdicts, on functions that defeat a fixed step and a fixed tolerance."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import SMOOTH_BINARY, SMOOTH_UNARY, generators, programs
from scipy.special import expit

import minigraph as mg

POINT = np.array([1.0, 0.3, -2.2])

# Each is a function, its gradient, and a point where that gradient is not zero.
AWKWARD = {
    "tiny values": (lambda x: 1e-200 * np.sum(np.sin(x)), lambda x: 1e-200 * np.cos(x), POINT),
    "huge values": (lambda x: 1e200 * np.sum(np.sin(x)), lambda x: 1e200 * np.cos(x), POINT),
    "log near 1e-300": (lambda x: math.log(x), lambda x: 1 / x, 1e-300),
    "a tiny x in a wide function": (np.exp, np.exp, 1e-40),
    "zero in a narrow function": (lambda x: np.exp(x * 1e12), lambda x: 1e12 * np.exp(x * 1e12), 0.0),
    "rounding in time with the steps": (
        lambda x: np.cos(np.sqrt(1 + x * x)),
        lambda x: -np.sin(np.hypot(1, x)) * x / np.hypot(1, x),
        -10730.955,
    ),
    "fast waves": (lambda x: np.sum(np.sin(1e6 * x)), lambda x: 1e6 * np.cos(1e6 * x), POINT),
    "beside a kink": (np.abs, np.sign, 1e-13),
    "beside a jump": (lambda x: x + np.floor(x), lambda x: 1.0, 1 + 1e-6),
    "beside a pole": (np.tan, lambda x: 1 / np.cos(x) ** 2, 1.570796),
    "an offset": (lambda x: 1e8 + np.sum(np.sin(x)), np.cos, POINT),
    "an offset that cancels": (lambda x: 1e8 + np.sum(np.sin(x)) - 1e8, np.cos, POINT),
    "one part that cancels": (lambda x: 1e8 + np.sum(np.sin(x)) - 1e8 + x @ x, lambda x: np.cos(x) + 2 * x, POINT),
    "exp(x) - 1 near zero": (lambda x: np.exp(x) - 1 + x, lambda x: np.exp(x) + 1, 1e-20),
    "saturated": (lambda z: 1 - expit(z), lambda z: -expit(z) * expit(-z), 20.0),
    "float32 inside": (lambda x: float(np.sum(np.sin(x.astype("f4")))), np.cos, POINT),
    "a jump in the curvature": (lambda x: x * x / 2 if x < 1 else x - 0.5, lambda x: min(x, 1), 1.0),
    "a quick term under the rounding": (lambda x: x * x + np.sin(x), lambda x: 2 * x + np.cos(x), 1e9),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_a_right_claim_passes_and_one_that_is_slightly_off_fails(name):
    f, gradient, x = AWKWARD[name]
    assert mg.gradcheck(f, x, gradient).verdict == "pass"
    assert mg.gradcheck(f, x, lambda x: 1.002 * gradient(x)).verdict == "fail"


FLAT = {
    "a minimum": (lambda x: 5 + (x - 1) ** 2, lambda x: 2 * (x - 1), 1.0),
    "nearly a minimum": (np.cos, lambda x: -np.sin(x), np.pi),
    "an inflection": (lambda x: x**3, lambda x: 3 * x * x, 0.0),
    "a constant": (lambda x: 3.0, lambda x: 0.0, 2.0),
    "a dead relu": (lambda x: max(x, 0.0), lambda x: float(x > 0), -1e-7),
    "an invariance": (lambda x: np.sum(mg.softmax(x)), np.zeros_like, POINT),
}


@pytest.mark.parametrize("name", FLAT)
def test_a_zero_slope_passes_with_a_bound_in_place_of_digits(name):
    f, gradient, x = FLAT[name]
    report = mg.gradcheck(f, x, gradient)
    assert (report.verdict, report.digits) == ("pass", 0)
    assert "zero slope to within" in str(report)
    assert mg.gradcheck(f, x, lambda x: gradient(x) + 1e-4).verdict == "fail"


@pytest.mark.parametrize(
    ("f", "claim", "x", "reason"),
    [
        (np.abs, 0.0, 0.0, "kink: the slope is -1 on the left and 1 on the right"),
        (lambda x: max(x, 2.0), 1.0, 2.0, "kink: the slope is 0 on the left and 1 on the right"),
        (np.floor, 0.0, 2.0, "jumps"),
        (np.cbrt, 1e3, 0.0, "vertical"),
        (lambda x: np.sqrt(abs(x)), 0.0, 0.0, "vertical"),
        (np.sqrt, np.inf, 0.0, "edge of the domain"),
        (lambda x: math.acos(x), -1e9, 1.0, "edge of the domain"),
        (np.log, -1.0, -1.0, "outside its domain"),
        (lambda x: 1e20 + np.sin(x), 0.0, 1.0, "rounding"),
        (lambda x: 1e20 + np.sin(x), np.cos(1), 1.0, "rounding"),
        (lambda z: np.log(1 + np.exp(z)), expit(-40), -40.0, "rounding"),
        (expit, -expit(-40), 40.0, "rounding"),
        (lambda x: np.log(1 + np.exp(x - 100)), np.exp(-99), 1.0, "rounding"),
        (np.cos, 1e-20, 1e-20, "rounding"),
    ],
)
def test_no_verdict_comes_with_its_reason(f, claim, x, reason):
    report = mg.gradcheck(f, x, claim)
    assert (report.verdict, bool(report)) == ("inconclusive", False)
    assert reason in str(report)


def test_where_the_last_bits_of_x_matter_a_small_error_is_neither_passed_nor_failed():
    verdicts = [mg.gradcheck(np.sin, 1e12, lambda x, c=c: c * np.cos(x)).verdict for c in (1, 1.002, 2)]
    assert verdicts == ["pass", "inconclusive", "fail"]


def test_a_stair_is_flat_but_could_be_the_rounding_of_a_slope():
    assert [mg.gradcheck(np.floor, 2.5, slope).verdict for slope in (0, 1)] == ["pass", "inconclusive"]


def test_a_random_function_is_named():
    rng = np.random.default_rng(0)
    assert "random seed" in str(mg.gradcheck(lambda x: x * x + rng.normal(), 1.0, lambda x: 2 * x))


def test_a_wrong_entry_fails_although_another_is_on_a_kink():
    assert mg.gradcheck(lambda x: np.sum(np.abs(x)), [0.0, 1.0], [0.0, -1.0]).verdict == "fail"


def test_rounding_seen_in_one_entry_excuses_another_that_it_swallows():
    def f(x):
        return float(np.float32(np.sin(x[0]) + 1e-8 * x[1])) + 1e-8 * x[1]

    assert mg.gradcheck(f, [1.0, 0.5], [np.cos(1), 2e-8]).verdict == "inconclusive"


@pytest.mark.parametrize("claim", [np.nan, np.inf])
def test_a_claim_that_is_not_finite_fails(claim):
    assert mg.gradcheck(np.sin, 1.0, claim).verdict == "fail"


@pytest.mark.parametrize("error", [1e-4, 1e-7, 1e-10, 1e-12, 1e-14])
@pytest.mark.parametrize("offset", [0, 1e4, 1e8])
def test_a_pass_never_confirms_a_digit_that_is_wrong(error, offset):
    report = mg.gradcheck(lambda x: offset + np.sin(x), 1.0, np.cos(1) * (1 + error))
    assert report.verdict == "fail" or (3 <= report.digits <= -math.log10(error) + 0.5)
    assert not report or f"{report.digits} digits" in str(report)


@given(programs(SMOOTH_UNARY, SMOOTH_BINARY, max_steps=4), generators, st.integers(-12, 12), st.integers(-12, 12))
def test_the_verdict_holds_at_any_scale(program, rng, x_power, f_power):
    def f(x):
        return 10.0**f_power * (program(x / 10.0**x_power) + 3 * x / 10.0**x_power)

    x = rng.uniform(0.2, 2) * 10.0**x_power
    slope = mg.grad(f)(x)
    assert mg.gradcheck(f, x, slope).verdict == "pass"
    assert mg.gradcheck(f, x, slope * 1.0001).verdict == "fail"


@pytest.mark.parametrize(
    ("f", "first"),
    [
        (lambda x: x[0] ** 2 + 1e-20 * x[1] ** 2, 2),
        (lambda x: 1e10 + 1e8 * x[0] + 1e-9 * x[1], 1e8),
        (lambda x: 1e18 * x[0] + np.sin(x[1]), 1e18),
    ],
)
def test_a_zero_does_not_pass_for_a_slope_that_was_rounded_away(f, first):
    report = mg.gradcheck(f, [1.0, 1.0], [first, 0])
    assert report.verdict == "inconclusive"
    assert "∂f/∂x[1]  is hidden by rounding" in str(report)


@pytest.mark.parametrize(
    ("f", "first"),
    [
        (lambda x: 1e18 * x[0], 1e18),
        (lambda x: x @ [3.0, 0.0], 3),
        (lambda x: x[0] + np.maximum(x[1] - 50, 0), 1),
        (lambda x: x[0] + x[1] - np.clip(x[1], -4, 4), 1),
    ],
)
def test_a_true_zero_passes_although_f_never_moved(f, first):
    assert mg.gradcheck(f, [1.0, 1.0], [first, 0]).verdict == "pass"


@pytest.mark.parametrize("x", [-2.3, 0.4, 1.0])
def test_a_term_that_is_rounded_to_coarse_stairs_raises_no_false_alarm(x):
    def f(x):
        return (1e14 + np.sin(x)) - 1e14 + x * x

    report = mg.gradcheck(f, x, np.cos(x) + 2 * x)
    assert report.verdict == "inconclusive"
    assert "rounding in the function, of about 2e-02" in str(report)
    assert mg.gradcheck(f, x, -np.cos(x) + 2 * x).verdict == "fail"


def test_a_ripple_is_not_taken_for_stairs():
    assert mg.gradcheck(lambda x: x + 1e-6 * np.sin(1e6 * x), 1.0, 1.0).verdict == "fail"


def test_an_excused_zero_is_no_pass_however_steep_f_is_far_away():
    def f(x):
        return (1e14 + np.sin(x[0])) - 1e14 - x[0] * np.cos(1) + np.exp(30 * x[1]) * (x[1] > 1.5)

    assert mg.gradcheck(f, [1.0, 1.0], [0, 0]).verdict == "inconclusive"
