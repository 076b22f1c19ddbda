"""A gradient that passes beyond even the wide pass's range is NaN, and no other is."""

import warnings

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import minigraph as mg
from minigraph.stable import passes, underflow_errors

EXECUTORS = pytest.mark.parametrize("executor", [None, "numpy", "native"])
N = 200  # BLAS starts threads for matrices of this size


def run(f, executor):
    return mg.compile(f, executor) if executor else f


def grown(x):
    return x * 1e200 * 1e200


def shrunk(x):
    return x * 1e-300 * 1e-300 * 1e-50


def in_a_loop(x):
    for factor in [10.0] * 400 + [0.1] * 650:
        x = x * factor
    return x


def last_entry_tiny(size):
    return np.diag([1.0] * (N - 1) + [size])


BEYOND_RANGE = {  # each has a slope of 1e-250 or more at 0
    "products": lambda x: shrunk(grown(np.sin(x))),
    "a loop": in_a_loop,
    "a tail": lambda x: np.tanh(740 + grown(x)),
    "a quotient": lambda x: (1e300 + grown(x) ** 0 / (1e-100 * grown(x) + 1e100) * 1e300) * 1e-300 * 1e-300 * 1e-50,
    "paths that could cancel": lambda x: shrunk(2 * (1e200 * (y := 1e200 * x)) + (-1e200 * y)),
    "entries that could cancel": lambda x: np.sum(shrunk(x * 1e200 * np.array([1e200, -1e200]) * [2, 1])),
    "a product of matrices": lambda x: np.sum(shrunk(grown(x * np.ones((N, N))) @ np.eye(N))),
}


@EXECUTORS
@pytest.mark.parametrize("name", BEYOND_RANGE)
def test_it_is_nan_with_a_warning(name, executor):
    with pytest.warns(mg.NotFiniteWarning, match="left the range of a float"):
        assert np.isnan(run(mg.grad(BEYOND_RANGE[name]), executor)(0.0))


@EXECUTORS
def test_the_other_entries_keep_their_slopes(executor):
    def f(x):
        return np.stack([shrunk(grown(x[0])), 3 * x[1], x[1] ** 2])

    with pytest.warns(mg.NotFiniteWarning):
        assert_array_equal(run(mg.jacobian(f), executor)(np.zeros(2)), [[np.nan, 0], [0, 3], [0, 0]])


def test_backward_spoils_only_the_steps_that_the_error_reaches():
    x = mg.Node(0.0)
    large = grown(x)
    with pytest.warns(mg.NotFiniteWarning):
        shrunk(large).backward()
    assert np.isnan(x.grad)
    assert large.grad == 0


@EXECUTORS
def test_an_error_that_is_less_than_a_rounding_does_not_count(executor):
    assert run(mg.grad(lambda x: x + shrunk(grown(x))), executor)(0.0) == 1


@EXECUTORS
def test_a_hessian_in_tiny_units_may_have_entries_that_are_zero(executor):
    def two_peaks(p, x):
        return np.sum((np.exp(-(((x - p[0]) / 1e-19) ** 2)) + np.exp(-(((x - p[1]) / 1e-19) ** 2)) - 0.1) ** 2)

    hessian = run(mg.hessian(two_peaks), executor)(np.array([1e-18, 9e-18]), np.linspace(0, 1e-17, 200))
    assert_array_equal(np.sign(hessian) ** 2, np.eye(2))


@EXECUTORS
@pytest.mark.parametrize("size", [1, 1e-200])
def test_a_second_derivative_may_be_lost_where_the_first_is_zero(size, executor):
    def f(x):
        return size * shrunk((x * 1e300) ** 2)

    assert run(mg.grad(f), executor)(0.0) == 0
    with pytest.warns(mg.NotFiniteWarning):
        assert np.isnan(run(mg.grad(mg.grad(f)), executor)(0.0))


@EXECUTORS
def test_a_step_that_overflows_in_a_negligible_term_is_not_refused(executor):
    def heat_capacity(theta, x):
        return np.sum(np.exp(theta * x) / (np.exp(theta * x) - 1) ** 2)

    for order, far in [(mg.grad, 400.0), (mg.grad, 700.0), (mg.hessian, 400.0)]:
        derivative = run(order(heat_capacity), executor)
        assert_allclose(derivative(1.0, np.array([far, 2])), derivative(1.0, np.array([2.0])))


@pytest.mark.parametrize("longest", [2, 100])
def test_on_dask(longest, monkeypatch):
    monkeypatch.setattr(underflow_errors, "LONGEST_STORED", longest)
    slope = mg.compile(mg.grad(lambda x, signs: np.sum(shrunk(x * 1e200 * (1e200 * signs) * (2 + signs)))))
    with pytest.warns(mg.NotFiniteWarning):
        assert np.isnan(slope(0.0, da.from_array(np.array([1.0, -1] * 4), 4)))


@pytest.mark.parametrize(("f", "at"), [(np.tanh, 400), (lambda x: 1 / x, 1e120), (np.log, 1e170), (np.arctan, 1e120)])
def test_taylor_refuses(f, at):
    with pytest.raises(ValueError, match="underflows on the way"):
        mg.taylor(lambda x: 1e300 * f(x), at, 2)
    assert mg.taylor(f, at, 2).coef[2] == 0


HIDDEN_FROM_NUMPY = {  # each multiplies its last entry by 1e-200, in a routine that may flag no underflow
    "matmul": lambda x: (last_entry_tiny(1e-200) @ (x * np.ones((N, N))))[-1, -1],
    "matmul by a vector": lambda x: (last_entry_tiny(1e-200) @ (x * np.ones(N)))[-1],
    "solve": lambda x: np.linalg.solve(last_entry_tiny(1e200), x * np.ones(N))[-1],
    "convolve": lambda x: np.convolve(x * np.ones(20), np.full(10, 1e-201), "valid")[-1],
}


@EXECUTORS
@pytest.mark.parametrize("name", HIDDEN_FROM_NUMPY)
def test_an_underflow_in_blas_or_lapack_is_seen(name, executor):
    def f(x):
        return 1e-150 * HIDDEN_FROM_NUMPY[name](1e300 * x)

    assert_allclose(run(mg.grad(f), executor)(1.0), 1e-50)
    assert_allclose(run(mg.jacobian(lambda x: f(x) * np.ones(3)), executor)(1.0), 1e-50)


@EXECUTORS
def test_ordinary_work_needs_no_estimate(executor, monkeypatch):
    def loss(w, x):
        scores = np.where(np.tri(N) > 0, mg.relu(x @ w), -np.inf)
        return 6e23 * np.sum(mg.softmax(scores) * np.tanh(x)) + np.sum(np.logaddexp(0, 100 * w))

    monkeypatch.delattr(passes, "ErrorEstimate")
    w, x = np.random.default_rng(0).uniform(-1, 1, (2, N, N))
    w[:, 0] = 0
    assert np.isfinite(run(mg.grad(loss), executor)(w, x)).all()


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (lambda x: 1e300 * special.xlogy(1e-200, x), 1e200, 1e-100),
        (lambda x: 1e100 * np.hypot(x, 1e200), 1e-200, 1e-300),
    ],
)
def test_an_underflow_in_pythons_floats_is_seen(f, x, slope):
    assert_allclose(mg.jacobian(lambda x: f(x) * np.ones(3))(x), slope)


@pytest.mark.parametrize(("size", "x"), [(1e-200, 1e-150), (1e-250, 0.0)])
def test_and_one_by_a_factor_that_only_a_users_rule_knows(size, x):
    matrix = sparse.csr_array(size * np.eye(2))
    product = mg.Op("product", lambda x: matrix @ x, lambda g, out, x: matrix.T @ g, linear=True)
    slopes = mg.grad(lambda x: 1e-130 * np.sum(product(x * 1e300)))(np.full(2, x))
    assert_allclose(slopes, size * 1e170)


def test_a_users_linear_op_may_be_a_huge_factor():
    huge = mg.Op("huge", lambda x: x * 1e300, lambda g, out, x: g * 1e300, linear=True)
    with pytest.warns(mg.NotFiniteWarning):
        assert np.isnan(mg.grad(lambda x: shrunk(huge(huge(x))))(0.0))


def conjugate_gradients(A, b):
    x, residual, direction = 0 * b, b, b
    for _ in b:
        step = residual @ residual / (direction @ A @ direction)
        x, new_residual = x + step * direction, residual - step * (A @ direction)
        direction = new_residual + new_residual @ new_residual / (residual @ residual) * direction
        residual = new_residual
    return x


def to_a_tolerance(A, b):
    x = b
    for _ in range(1000):
        if np.linalg.norm(b - A @ x) < 1e-10:
            return x
        x = x + 0.4 * (b - A @ x)
    pytest.fail("The rule was given a huge gradient.")


@pytest.mark.parametrize("solver", [conjugate_gradients, to_a_tolerance])
def test_a_users_solver_gets_numbers_of_an_ordinary_size_beside_a_harmless_underflow(solver):
    A, b = np.array([[2, 0.3, 0], [0.3, 1.5, 0], [0, 0, 1]]), np.array([1, 2, 27.0])
    solve = mg.Op("solve", lambda b: np.linalg.solve(A, b), lambda g, out, b: solver(A, g))
    found, expected = (
        mg.grad(lambda b, f: mg.logsumexp(-(f(b) ** 2)))(b, f) for f in (solve, lambda b: np.linalg.inv(A) @ b)
    )
    assert_allclose(found, expected, atol=1e-9)


@EXECUTORS
def test_and_so_does_a_rule_that_divides_by_the_norm(executor):
    unit = mg.Op("unit", lambda x: 1 * x, lambda g, out, x: g / np.sqrt(np.sum(g * g)))
    slopes = run(mg.grad(lambda x: np.sum(np.exp(-(unit(x) ** 2)))), executor)(np.array([1, 2, 20.0]))
    assert_allclose(np.linalg.norm(slopes), 1)


@EXECUTORS
def test_a_tail_that_only_the_second_derivative_feels_is_right_or_nan(executor):
    with warnings.catch_warnings(action="ignore", category=mg.NotFiniteWarning):
        curvature = run(mg.grad(mg.grad(lambda x: x + np.tanh(400 + 1e150 * x))), executor)(0.0)
    assert curvature == pytest.approx(-2.93429966734215e-47, rel=1e-12, abs=0) or (np.isnan(curvature) and not executor)
