"""Loops as people write them give the same under `compile` and in printed code as they do eagerly."""

import numpy
import pytest
from numpy.testing import assert_allclose
from printed import function_in

import minigraph as mg
import minigraph.numpy as np
from minigraph.loops import Roller

STEPS = 40


def recurrent(p, X):
    h, L = np.zeros(3), 0
    for x in X:
        h = np.tanh(p.reshape(3, 3) @ h + x)
        L = L + np.sum(h**2)
    return L


def volatility(p, X):
    v, total = 1.0, 0.0
    for t in range(len(X)):
        total = total - (np.log(v) + X[t, 0] ** 2 / v) / 2
        v = p[0] ** 2 + p[1] ** 2 * X[t, 0] ** 2 + p[2] ** 2 * v
    return total


def gated(p, X):
    h, c, losses = np.zeros(3), np.zeros(3), []
    for t in range(X.T.shape[1]):
        gate = 1 / (1 + np.exp(-(p[:3] * h + X.T[:, t])))
        c = gate * c + (1 - gate) * np.tanh(p[3:6] * h + p[6:])
        h = np.tanh(c)
        losses.append(-np.mean(X[t] * np.log(np.exp(h) / np.sum(np.exp(h)))))
    return sum(losses) / len(losses)


def filled_from_two_back(p, X):
    x = np.zeros(len(X))
    x[:2] = p[:2]
    for t in range(2, len(X)):
        x[t] = p[2] * x[t - 1] + p[3] * np.sin(x[t - 2])
    return np.mean((x - X[:, 0]) ** 2)


def seasonal(p, X):
    seen = list(p[:7])
    for x in X:
        seen.append(p[7] * seen[-7] + p[8] * np.cos(seen[-1]) + x[0])
    return np.sum(np.array(seen) ** 2)


def in_a_ring(p, X):
    season, level, total = np.zeros(7), 0, 0
    for t in range(len(X)):
        error = X[t, 0] - level - season[t % 7]
        level += p[0] * error
        season[t % 7] += p[1] * error
        total += error**2
    return total


def counting(p, X):
    n, h = 0, 0
    for is_up in X[:, 0] > -1:
        n = n + is_up
        h = p[0] * h + p[1] / (n + 1)
    return h


def left_to_right(p, X):
    """A Markov chain whose last state cannot be reached at first."""
    never = -np.inf
    moves, alpha = np.array([[p[0], p[1], never], [never, p[2], p[3]], [never, never, 0]]), np.array([0, never, never])
    for x in X:
        alpha = mg.logsumexp(alpha[:, None] + moves, axis=0) + x * p[4]
    return mg.logsumexp(alpha)


def aligned(p, X):
    alpha = np.concatenate([p[:1], np.full(3, -np.inf)])
    for x in X:
        alpha = np.concatenate([alpha[:1], np.logaddexp(alpha[1:], alpha[:-1]) + x * p[1:4]])
    return alpha[-1]


def nested(p, X):
    u, v, error = 1.0, 0.5, 0.0
    for x in X[:12]:
        for _ in range(12):
            u, v = u + 0.01 * (p[0] * u - u * v), v + 0.01 * (u * v - p[1] * v)
        error = error + (u - x[0]) ** 2
    return error


def unscaled_markov_chain(p, X):
    alpha = np.ones(3) / 3
    for x in X:
        alpha = (alpha @ np.exp(p.reshape(3, 3))) * np.exp(x - 50)  # which underflows, but for its stable form
    return np.log(np.sum(alpha))


def kalman(p, X):
    A, m, P, total = p.reshape(3, 3), np.zeros(3), np.eye(3), 0
    for y in X:
        m, P = A @ m, A @ P @ A.T + np.eye(3)
        S, e = P + np.eye(3), y - m
        K = P @ np.linalg.inv(S)
        m, P = m + K @ e, P - K @ P
        total = total + e @ np.linalg.solve(S, e) + np.linalg.slogdet(S)[1] + np.linalg.cholesky(S)[1, 1]
    return total


def backwards_and_stacked(p, X):
    hs = [np.zeros(3)]
    for x in X[::-1]:
        hs.append(np.tanh(p[:3] * hs[-1] + x))
    return np.mean(np.stack(hs[1:], axis=1) ** 2) + np.sum(p**2)


def sliding_window(p, X):
    s = 0.0
    for t in range(len(X) - 3):
        s = np.sin(s) + p[:3] @ X[t : t + 3, 1] / (t + 1)
    return s


def swapping(p, X):
    a, b = p[0], p[1]
    for x in X:
        a, b = b, np.sin(a * x[0]) + p[2] * b
    return a * b


def now_and_then(p, X):
    s = p[0]
    for t, x in enumerate(X):
        s = np.cos(s) if t == 17 else np.sin(p[1] * s) + x[0]
    return s


def with_a_guard(p, X):
    s = p[0]
    for x in X:
        if s < 1000:
            s = np.sin(s) * p[1] + x[0]
    return s


def with_an_unused_root(p, X):
    s = p[0]
    for x in X:
        s = np.where(x[0] > 0, np.sqrt(x[0] * (1 + s**2)) * p[1], s / 2)
    return s


def calling_out(p, X):
    h = p[:3]
    for x in X:
        h = np.sort(np.tanh(h * p[3:6] + x))
    return h @ p[6:]


PROGRAMS = [
    in_a_ring,
    counting,
    left_to_right,
    aligned,
    *(recurrent, volatility, gated, filled_from_two_back, seasonal, nested, unscaled_markov_chain, kalman),
    *(backwards_and_stacked, sliding_window, swapping, now_and_then, with_a_guard, with_an_unused_root, calling_out),
]


def point(seed, dtype=float):
    rng = numpy.random.default_rng(seed)
    return (rng.normal(size=9) / 3).astype(dtype), rng.normal(size=(STEPS, 3)).astype(dtype)


@pytest.fixture(autouse=True)
def short_loops_roll_too(monkeypatch):
    monkeypatch.setattr(Roller, "fewest_steps", 40)


def has_scan(compiled):
    return any(x.op == "scan" for x in compiled._latest.runner.program)


@pytest.mark.parametrize("executor", ["numpy", "native"])
@pytest.mark.parametrize("f", PROGRAMS)
def test_value_and_gradients_under_compile(f, executor):
    eager = mg.value_and_grad(f, (0, 1))
    compiled = mg.compile(eager, executor)
    for seed in range(2):
        assert_allclose(mg.flatten(compiled(*point(seed)))[0], mg.flatten(eager(*point(seed)))[0], 1e-9, 1e-12)
    assert has_scan(compiled)


@pytest.mark.parametrize("f", PROGRAMS)
def test_a_hessian_under_compile(f):
    compiled = mg.compile(mg.hessian(f), "native")
    assert_allclose(compiled(*point(0)), mg.hessian(f)(*point(0)), 1e-8, 1e-10)
    assert has_scan(compiled)


@pytest.mark.parametrize("f", [swapping, now_and_then, with_a_guard])
def test_single_precision_stays_single(f):
    found, expected = mg.compile(mg.grad(f), "native")(*point(0, "f")), mg.grad(f)(*point(0, "f"))
    assert found.dtype == expected.dtype == numpy.float32
    assert_allclose(found, expected, 1e-3, 1e-6)


@pytest.mark.parametrize("argnums", [0, (0, 1)])
@pytest.mark.parametrize("f", [f for f in PROGRAMS if f is not with_an_unused_root])
def test_the_printed_code_has_a_loop_and_holds_at_another_point(f, argnums):
    code = mg.explain(mg.record(f, argnums)(*point(0))).code()
    assert "in reversed(range(" in code
    value, gradients = function_in(code)(*point(1))
    expected = mg.value_and_grad(f, argnums)(*point(1))
    assert_allclose(mg.flatten([value, *gradients.values()])[0], mg.flatten(expected)[0], 1e-8, 1e-12, err_msg=code)


def test_code_that_needs_masks_is_right_too():
    value, gradients = function_in(mg.explain(mg.record(with_an_unused_root)(*point(0))).code())(*point(1))
    assert_allclose(mg.flatten([value, gradients])[0], mg.flatten(mg.value_and_grad(with_an_unused_root)(*point(1)))[0])


@pytest.mark.parametrize("f", [left_to_right, aligned])
def test_a_state_that_cannot_be_reached_leaves_the_gradient_finite(f):
    p, X = point(0)
    differences = [(f(p + step, X) - f(p - step, X)) / 2e-6 for step in 1e-6 * numpy.eye(len(p))]
    assert_allclose(mg.grad(f)(p, X), differences, atol=1e-6)


def test_the_code_holds_hundreds_of_decisions():
    def f(p, x):
        h = 0.0
        for value in x:
            h = p * h + value if value < 0 else p * h
        return h

    x = numpy.random.default_rng(0).normal(size=250)
    value, gradients = function_in(mg.explain(mg.record(f)(0.9, x)).code())(0.8, x)
    assert_allclose([value, gradients["p"]], mg.value_and_grad(f)(0.8, x))


def test_the_code_refuses_integers_that_wrap_around():
    def f(p, k):
        total = k + k
        return np.sum(p * total)

    with pytest.raises(ValueError, match="total wraps around in uint8"):
        mg.explain(mg.record(f)(0.9, numpy.array([1, 200], "uint8"))).code()
    assert function_in(mg.explain(mg.record(f)(0.9, numpy.array([1, 2], "uint8"))).code())(1, [1, 2])[0] == 6


def test_the_printed_loop_asserts_its_decisions():
    printed = function_in(mg.explain(mg.record(with_a_guard)(*point(0))).code())
    with pytest.raises(AssertionError, match="this path"):
        printed(point(0)[0], point(0)[1] + 2000)


def test_the_program_does_not_grow_with_the_steps():
    def length(steps):
        compiled = mg.compile(mg.grad(recurrent), "numpy")
        compiled(point(0)[0], numpy.ones((steps, 3)))
        return len(compiled._latest.runner.program)

    assert length(100) == length(1000)


def test_a_singular_matrix_within_a_loop_raises_as_in_numpy():
    def inverses(A):
        for _ in range(60):
            A = np.linalg.inv(A)
        return A

    compiled = mg.compile(inverses, "native")
    assert_allclose(compiled(numpy.diag([2.0, 4.0])), numpy.diag([2.0, 4.0]))
    with pytest.raises(numpy.linalg.LinAlgError):
        compiled(numpy.ones((2, 2)))


@pytest.mark.parametrize("f", [recurrent, volatility, gated, kalman])
def test_a_picture_folds_a_loop_that_calls_nothing(f):
    root = mg.record(f)(*point(0))
    svg = mg.draw(root).svg()
    assert "left out" not in svg
    assert "loop(" in svg
    assert svg.count('class="node') < 25
    assert "rounds of a loop" in str(mg.explain(root, max_steps=30))


def test_two_loops_with_their_inputs_exchanged_do_not_share_a_body():
    def f(a):
        h = a * 2
        for _ in range(50):
            h = np.sin(h - a)
        h = np.exp(h)
        for _ in range(50):
            h = np.sin(a - h)
        return h

    assert_allclose(mg.compile(mg.value_and_grad(f))(0.7), mg.value_and_grad(f)(0.7))
    assert_allclose(function_in(mg.explain(mg.record(f)(0.7)).code())(0.7)[0], f(0.7))


@pytest.mark.parametrize("w", [0.9, numpy.linspace(0.1, 1, 60)])
def test_a_variable_that_is_no_argument_keeps_its_gradient(w):
    def outer(x):
        def f(w):
            h = x
            for t in range(60):
                h = np.sin(h) * (w[t] if w.shape else w) + 0.5
            return h

        return mg.grad(f)(w)

    assert_allclose(mg.compile(outer)(0.3), outer(0.3), atol=1e-15)


def test_options_that_print_alike_are_told_apart():
    shift = mg.Op("shift", lambda x, by: x + by.sum(), lambda g, out, x, by: g)

    def f(h):
        for t in range(60):
            h = np.sin(shift(h, by=numpy.eye(1, 2000, 1000) * t))
        return h

    assert_allclose(mg.compile(f)(0.3), f(0.3))
