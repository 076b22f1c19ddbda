"""A failure says where it is and, if there is one, its pattern."""

import numpy as np
import pytest

import minigraph as mg

rng = np.random.default_rng(0)
DATA = rng.normal(size=(12, 4))


def loss(W):
    return np.mean(np.sin(DATA @ W))


def per_sample(W):
    return DATA[:, :, None] * np.cos(DATA @ W)[:, None, :] / W.shape[1]


def gradient(W):
    return per_sample(W).mean(axis=0)


@pytest.mark.parametrize("columns", [4, 40], ids=["by entry", "by direction"])
@pytest.mark.parametrize(
    ("claim", "pattern"),
    [
        (lambda W: -gradient(W), "The sign is flipped."),
        (lambda W: 12 * gradient(W), "a factor of 1/12 is missing"),
        (lambda W: gradient(W) / 2, "a factor of 2 is missing"),
        (lambda W: -gradient(W) / 2, "a factor of -2 is missing"),
        (lambda W: gradient(W) / np.log(2), "1.4427 times the slope"),
        (lambda W: gradient(W).T, "is transposed"),
        (lambda W: gradient(W) - 1e-5 * W, "proportional to x, 1e-05·x"),
        (lambda W: gradient(W) - 0.1 * np.sign(W), "0.1·sign(x)"),
        (lambda W: gradient(W) - 1, "a constant, 1,"),
        (lambda W: gradient(W).ravel(), "right once it is reshaped"),
        (per_sample, "A mean over its axis 0 is missing."),
        (lambda W: per_sample(W) / 12, "A sum over its axis 0 is missing."),
        (lambda W: gradient(W)[0], "wrong shape"),
    ],
)
def test_pattern(claim, pattern, columns):
    report = mg.gradcheck(loss, np.random.default_rng(1).normal(size=(4, columns)), claim)
    assert report.verdict == "fail"
    assert pattern in str(report)
    assert len(str(report).splitlines()) <= 10


def test_a_mistake_with_no_pattern_is_given_none_and_the_worst_entry_comes_first():
    W = np.random.default_rng(1).normal(size=(4, 3))
    errors = np.zeros((4, 3))
    errors[0, 1], errors[2, 0], errors[3, 2] = 1e-3, 0.5, -0.01
    first, *rows = str(mg.gradcheck(loss, W, gradient(W) + errors)).splitlines()
    assert "3 of 12 entries" in first
    assert [row.split("  ")[1] for row in rows] == ["∂f/∂x[2, 0]", "∂f/∂x[3, 2]", "∂f/∂x[0, 1]"]


def test_each_parameter_gets_its_own_pattern():
    def claim(p):
        return {"b": -np.sum(p["w"] ** 2), "w": p["w"] * p["b"]}

    text = str(mg.gradcheck(lambda p: np.sum(p["w"] ** 2) * p["b"], {"w": [1, 2], "b": 3}, claim))
    assert "In x['w']: The claim is 0.5 times the slope" in text
    assert "In x['b']: The sign is flipped." in text


@pytest.mark.parametrize("claim", [{"w": 2.0}, 2.0, np.ones(2), (2.0, 1.0), {"w": 2.0, "b": None}])
def test_a_claim_that_is_nested_otherwise_fails(claim):
    report = mg.gradcheck(lambda p: p["w"] * p["b"], {"w": 1, "b": 2}, claim)
    assert report.verdict == "fail"
    assert "no array of real numbers for x['b']" in str(report)


def test_a_transposed_jacobian():
    assert "transposed" in str(mg.gradcheck(lambda w: DATA[:4] @ w, np.ones(4), DATA[:4].T))
    assert "transposed" in str(mg.gradcheck(lambda w: DATA @ w, np.ones(4), DATA.T))


def test_the_op_with_the_wrong_rule_is_named():
    right = mg.Elementwise("cube", lambda x: x**3, lambda out, x: 3 * x * x)
    wrong = mg.Elementwise("gap", lambda a, b: (a - b) ** 2, *[lambda out, a, b: 2 * (a - b)] * 2)
    text = str(mg.gradcheck(lambda w: mg.mean(mg.tanh(wrong(right(DATA @ w), w[0]).named("h"))), np.full(4, 0.3)))
    assert "op 'gap' is wrong for its input 2 of 2, where it computes 'h'.\nThe sign is flipped." in text
    assert "cube" not in text


def test_a_rule_that_is_wrong_in_only_one_use_is_found():
    size = mg.Elementwise("size", lambda x: np.abs(x), lambda out, x: 1)
    x = np.where(np.arange(12) == 7, -1.0, 1.0)
    assert "op 'size'" in str(mg.gradcheck(lambda x: sum(size(entry) for entry in x), x))


def test_a_wrong_op_inside_a_composite_is_found():
    half = mg.Elementwise("half", lambda x: x / 2, lambda out, x: 1)
    midpoint = mg.Composite("midpoint", lambda a, b: half(a + b))
    assert "op 'half'" in str(mg.gradcheck(midpoint, (1.0, 2.0)))


def test_a_gradient_lost_outside_the_ops():
    assert "detach()" in str(mg.gradcheck(lambda x: x * x.detach(), 2.0))


def test_a_rule_that_is_right_but_has_a_wrong_derivative_fails_at_second_order():
    cosine = mg.Elementwise("cosine", lambda x: np.cos(x), lambda out, x: mg.sin(x))
    sine = mg.Elementwise("sine", lambda x: np.sin(x), lambda out, x: cosine(x))
    assert mg.gradcheck(sine, 0.4)
    text = str(mg.gradcheck(sine, 0.4, order=2))
    assert text.startswith("fail: Backprop's Hessian")
    assert "op 'cosine'" in text
