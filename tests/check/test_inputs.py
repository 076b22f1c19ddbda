"""The forms that x, f and the claim may take, and what a check costs."""

from collections import namedtuple

import numpy as np
import pytest

import minigraph as mg

MATRIX = np.random.default_rng(0).normal(size=(5, 3))
W = np.array([0.2, -0.4, 0.9])
Line = namedtuple("Line", "w b")


def cost(w, b):
    return np.sum(np.sin(MATRIX @ w + b))


def slopes(w, b):
    return MATRIX.T @ np.cos(MATRIX @ w + b), np.sum(np.cos(MATRIX @ w + b))


@pytest.mark.parametrize(
    ("f", "x", "claim"),
    [
        (cost, (W, 2), slopes),
        (cost, [W, 2], slopes),
        (cost, {"b": 2, "w": W}, lambda w, b: dict(zip("wb", slopes(w, b), strict=True))),
        (lambda p: cost(*p), (W, 2), lambda p: slopes(*p)),
        (lambda p: cost(p.w, p.b), Line(W, 2), lambda p: slopes(*p)),
        (lambda p: cost(*p["line"]), {"line": [W, 2]}, lambda p: {"line": slopes(*p["line"])}),
        (lambda w: cost(w, 2), [1, 2, 3], lambda w: list(slopes(w, 2)[0])),
        (lambda w: cost(w, 2), (1, 2, 3), lambda w: slopes(w, 2)[0]),
        (lambda w: cost(w, 2), mg.Node(W), slopes(W, 2)[0]),
        (lambda w: cost(w, 2).reshape(1, 1), W, lambda w: slopes(w, 2)[0]),
        (lambda w, none: cost(w, 2) + np.sum(none), (W, np.zeros(0)), lambda w, none: (slopes(w, 2)[0], none)),
        (lambda w: np.tanh(MATRIX @ w), W, lambda w: MATRIX / np.cosh(MATRIX @ w)[:, None] ** 2),
        (np.sin, MATRIX, np.cos),
        (lambda x: {"sin": np.sin(x), "twice": 2 * x}, 0.3, lambda x: {"sin": np.cos(x), "twice": 2}),
    ],
)
def test_forms(f, x, claim):
    assert mg.gradcheck(f, x, claim).digits >= 9
    assert mg.gradcheck(f, x, order=2)


def test_arguments_go_by_their_names():
    assert "∂f/∂b " in str(mg.gradcheck(cost, (W, 2), lambda w, b: (slopes(w, b)[0], 0)))


def test_a_hessian_is_the_jacobian_of_the_gradient():
    def hessian(w):
        return -MATRIX.T @ (np.sin(MATRIX @ w)[:, None] * MATRIX)

    assert mg.gradcheck(lambda w: slopes(w, 0)[0], W, hessian)
    assert mg.gradcheck(lambda w: slopes(w, 0)[0], W, lambda w: np.diag(np.diag(hessian(w)))).verdict == "fail"
    assert mg.gradcheck(mg.grad(cost, (0, 1)), (W, 1.0), mg.hessian(cost, (0, 1)))


def test_backprop_is_checked_on_the_stable_form():
    assert mg.gradcheck(lambda z: -mg.log(1 - mg.sigmoid(z)), 800.0).digits >= 12


def test_float32_is_widened_where_the_code_allows():
    report = mg.gradcheck(lambda z: np.sum(np.tanh(z)), np.float32([0.5, 7]), lambda z: 1 - np.tanh(z) ** 2)
    assert report.digits == 7
    assert "widened" in str(report)


def test_code_that_insists_on_float32_gets_it():
    def f(x):
        assert x.dtype == np.float32
        return np.sum(np.sin(x))

    assert 3 <= mg.gradcheck(f, W.astype("f4"), np.cos).digits <= 7
    assert mg.gradcheck(f, W.astype("f4"), lambda x: 1.002 * np.cos(x)).verdict == "fail"


def test_x_and_the_random_state_are_untouched_and_the_report_repeats():
    def doubling(x):
        x *= 2
        return np.sum(x * x)

    x = np.linspace(1, 2, 100)
    state = np.random.get_state()[1].copy()
    first, second = (mg.gradcheck(doubling, x, lambda x: 8 * x) for _ in range(2))
    assert first
    assert str(first) == str(second)
    assert np.array_equal(x, np.linspace(1, 2, 100))
    assert np.array_equal(np.random.get_state()[1], state)


def test_a_million_parameters_take_few_evaluations():
    x, calls = np.random.default_rng(0).normal(size=10**6), []

    def f(x):
        calls.append(None)
        return x @ x

    assert mg.gradcheck(f, x, lambda x: 2 * x)
    assert len(calls) < 200
    claim = 2 * x
    claim[654_321] *= 1.001
    assert "∂f/∂x[654321]" in str(mg.gradcheck(f, x, claim))
    assert len(calls) < 700


MANY = np.random.default_rng(0).uniform(0.1, 2, 3000)


def test_several_wrong_entries_are_narrowed_down():
    claim = np.cos(MANY)
    claim[[5, 1500, 2999]] = 7, np.nan, -3
    text = str(mg.gradcheck(lambda x: np.sum(np.sin(x)), MANY, claim))
    assert all(f"∂f/∂x[{k}]" in text for k in (5, 1500, 2999))


def test_a_tiny_entry_among_many_still_counts():
    x = np.where(np.arange(3000) == 77, 1e-14, MANY)
    assert "∂f/∂x[77]" in str(mg.gradcheck(lambda x: np.sum(np.sin(x)), x, np.cos(x) * (x > 1e-9)))


@pytest.mark.parametrize(("f", "reason"), [(mg.abs, "kink"), (mg.sqrt, "edge")])
def test_the_entry_that_prevents_a_verdict_is_narrowed_down(f, reason):
    report = mg.gradcheck(lambda x: mg.sum(f(x)), MANY * (np.arange(3000) != 77))
    assert report.verdict == "inconclusive"
    assert all(word in str(report).splitlines()[1] for word in ("x[77]", reason))


def test_many_kinks_do_not_hide_a_flipped_sign():
    sparse = MANY * (MANY > 1)
    assert mg.gradcheck(lambda x: np.sum(np.abs(x)), sparse, np.sign(sparse)).verdict == "inconclusive"
    assert "sign is flipped" in str(mg.gradcheck(lambda x: np.sum(np.abs(x)), sparse, -np.sign(sparse)))


def test_many_outputs_need_no_full_jacobian():
    x = np.tile(MANY, 20)
    assert mg.gradcheck(mg.tanh, x)
    assert "x[40000]" in str(mg.gradcheck(np.exp, x, np.exp(x) * (np.arange(x.size) != 40_000)))


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((np.sin, [1, np.nan]), {}, ValueError, r"x\[1\] is nan"),
        ((np.sin, []), {}, ValueError, "no numbers"),
        ((np.sin, "1"), {}, TypeError, "text"),
        ((np.sin, 1j), {}, TypeError, "complex"),
        ((1.0, np.sin), {}, TypeError, "a function and then a point"),
        ((lambda x: None, 1.0), {}, TypeError, "function returned None"),
        ((np.sin, 1.0, lambda x: None), {}, TypeError, "gradient returned None"),
        ((lambda x: x[5], [1.0, 2.0], np.cos), {}, IndexError, "out of bounds"),
        ((np.sin, 1.0), {"order": 3}, ValueError, "order is 1 or 2"),
        ((np.sin, 1.0, np.cos), {"order": 2}, ValueError, "Hessian of your own"),
    ],
)
def test_bad_input(arguments, options, error, message):
    with pytest.raises(error, match=message):
        mg.gradcheck(*arguments, **options)
