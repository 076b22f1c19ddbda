"""Nothing passes that was not checked, in whatever form the gradient comes."""

from collections import namedtuple

import numpy as np
import pytest

import minigraph as mg

rng = np.random.default_rng(0)
X, W, B, UPSTREAM = (rng.normal(size=shape) for shape in [(4, 3), (3, 2), 2, (4, 2)])
w = np.array([1.0, 2])


def squares(w):
    return np.sum(w**2)


def test_an_unfinished_gradient_never_passes():
    with pytest.raises(TypeError, match="gradient is None"):
        mg.gradcheck(squares, w, None)
    with pytest.raises(TypeError, match="gradient returned None"):
        mg.gradcheck(lambda w: (squares(w), None), w)
    assert mg.gradcheck(squares, w, ...).verdict == "fail"


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda c: lambda w: (squares(w), c * w), w),
        (lambda c: lambda w: [float(squares(w)), list(c * w)], w),
        (lambda c: lambda x: (x * x, c * x), 3.0),
        (lambda c: lambda w, b: (squares(w) + b, c * w, 1), (w, 1.0)),
        (lambda c: lambda a, b: (a * a + b, c * a, 1), (3.0, 1.0)),
        (lambda c: lambda w, b: ({"dw": c * w, "db": 1}, squares(w) + b), (w, 1.0)),
        (lambda c: lambda p: (squares(p["w"]), {"dw": c * p["w"]}), {"w": w}),
    ],
)
def test_a_gradient_that_f_returns_is_the_one_checked(f, x):
    assert str(mg.gradcheck(f(2), x)).startswith("pass: The gradient that f returns")
    assert mg.gradcheck(f(3), x).verdict == "fail"


def test_a_returned_gradient_of_the_wrong_shape_fails():
    assert mg.gradcheck(lambda w: (squares(w), np.sum(2 * w)), w).verdict == "fail"
    assert "transposed" in str(mg.gradcheck(lambda W: (squares(W), 2 * W.T), W))


def test_a_list_of_numbers_is_a_vector_of_outputs():
    assert str(mg.gradcheck(lambda x: [np.sin(x), 7 * x], 0.3)).startswith("pass: Backprop")


@pytest.mark.parametrize("key", ["W1", "dW1", "dL/dW1", "∂J/∂W₁", "dW_1", "grad_W1", "W1_grad", "dL_dW1"])
def test_the_usual_keys(key):
    assert mg.gradcheck(lambda p: squares(p["W1"]), {"W1": w}, {key: 2 * w})
    assert mg.gradcheck(lambda W1: squares(W1), w, {key: 2 * w})
    assert mg.gradcheck(lambda p: squares(p.W1), namedtuple("P", "W1 b")(w, 0), {key: 2 * w, "db": 0})
    assert not mg.gradcheck(lambda p: squares(p["W1"]), {"W1": w}, {key: 3 * w})


def test_a_parameter_whose_name_starts_with_d_keeps_its_key():
    assert mg.gradcheck(lambda x, dx: x * dx, {"x": 2.0, "dx": 3.0}, {"x": 3, "dx": 2})


@pytest.mark.parametrize(
    ("x", "claim", "message"),
    [
        ({"w": w}, {"w": 2 * w, "dw": 3 * w}, "both claim the gradient at w"),
        ({"w": w}, {"w": 2 * w, "dz": 3 * w}, "'dz'.*nearest name is w.*grade"),
        ({"w": w, "inner": {"b": 1}}, {"w": 2 * w, "inner": {"b": 0, "c": 1}}, "'c'"),
        ({"w": w, "more": [w, w]}, {"w": 2 * w, "more": [0 * w] * 3}, "3 parts where there are 2"),
    ],
)
def test_nothing_in_a_claim_is_ignored(x, claim, message):
    with pytest.raises(ValueError, match=message):
        mg.gradcheck(lambda p: squares(p["w"]), x, claim)


@pytest.mark.parametrize("size", [2, 30], ids=["by entry", "by direction"])
def test_each_named_parameter_has_a_line(size):
    x = {f"W{k}": np.linspace(1, 2, size) for k in range(10)}
    claim = {f"d{name}": 2 * value for name, value in x.items()} | {"dW7": x["W7"]}
    lines = str(mg.gradcheck(lambda p: sum(map(squares, p.values())), x, claim)).splitlines()[-10:]
    assert [line.split()[:2] for line in lines] == [[name, "fail" if name == "W7" else "pass,"] for name in x]


@pytest.mark.parametrize("layer", [lambda W, b: np.tanh(X @ W + b), lambda W, b: (np.tanh(X @ W + b), "a cache")])
def test_an_upstream_gradient(layer):
    dZ = UPSTREAM * (1 - np.tanh(X @ W + B) ** 2)
    assert mg.gradcheck(layer, (W, B), (X.T @ dZ, dZ.sum(0)), upstream=UPSTREAM)
    assert mg.gradcheck(lambda b: layer(W, b), B, upstream=UPSTREAM, order=2)
    assert "In b: " in str(mg.gradcheck(layer, (W, B), (X.T @ dZ, dZ.mean(0)), upstream=UPSTREAM))
    with pytest.raises(ValueError, match=r"shape \(2, 4\).*\(4, 2\)"):
        mg.gradcheck(layer, (W, B), upstream=UPSTREAM.T)


@pytest.mark.parametrize(("keep", "size"), [(0.8, 1), (0.8, 3), (0.97, 2), (0.5, 200)])
def test_dropout_is_always_called_random(keep, size):
    for seed in range(8):
        draw = np.random.default_rng(seed).random
        report = mg.gradcheck(lambda x, draw=draw: squares(x * (draw(size) < keep)), np.ones(size), lambda x: 2 * x)
        assert (report.verdict, "function is random" in str(report)) == ("inconclusive", True)


def test_a_random_gradient_is_called_random():
    assert "gradient is random" in str(mg.gradcheck(squares, W, lambda W: 2 * W * (rng.random(W.shape) < 0.5)))


@pytest.mark.parametrize("distance", [1e-9, -1e-9, 1e-12, -1e-13])
def test_a_kink_that_is_near_but_not_at_the_point_gets_a_verdict(distance):
    def f(x):
        return 1 + np.sum(np.maximum(x, 0))

    x = np.array([distance, 1, -2])
    assert mg.gradcheck(f, x, [distance > 0, 1.0, 0]).verdict == "pass"
    assert mg.gradcheck(f, x, [distance < 0, 1.0, 0]).verdict == "fail"
    assert mg.gradcheck(f, x * [0, 1, 1], [0, 1, 0]).verdict == "inconclusive"


@pytest.mark.parametrize("size", [3, 10], ids=["by entry", "by direction"])
@pytest.mark.parametrize("side", ["lower", "upper"])
def test_a_symmetric_claim_about_a_routine_that_reads_one_triangle(size, side):
    def log_det(A):
        return np.sum(np.log(np.linalg.eigvalsh(A, UPLO=side[0])))

    A = np.eye(size) + 0.3
    assert f"reads only the {side} triangle" in str(mg.gradcheck(log_det, A, np.linalg.inv))
    assert "triangle" not in str(mg.gradcheck(log_det, A, 2 * np.linalg.inv(A) + 1))
    assert mg.gradcheck(lambda A: log_det((A + A.T) / 2), A, np.linalg.inv(A))
