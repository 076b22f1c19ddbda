import io
import math
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import minigraph as mg
from minigraph.optimize import ConvergenceWarning, Ending, objective, plot, progress, watch

QUICK = ["auto", "gd", "newton", "lbfgs"]
ALL = [*QUICK, "normalized", "momentum", "adam"]
START = np.array([-1.3, 0.9])


def rosenbrock(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


@pytest.fixture
def near_horizon(monkeypatch):
    """A run that has no end is given up after dozens of iterations, and not after hundreds."""
    monkeypatch.setattr(watch, "HUGE", 1e30)
    monkeypatch.setattr(watch, "FADED", 1e-30)
    monkeypatch.setattr(watch, "PATIENCE", 30)


def unconverged(*args, match, run=mg.minimize, **options):
    with pytest.warns(ConvergenceWarning, match=match) as caught:
        result = run(*args, **options)
    assert not result.converged
    assert [(str(warning.message), warning.filename) for warning in caught] == [(result.message, __file__)]
    return result


@pytest.mark.parametrize("method", QUICK)
@pytest.mark.parametrize(("unit", "scale", "offset"), [(1, 1, 0), (1e-12, 1e12, 0), (1e12, 1e-12, 0), (1, 1, 1e9)])
def test_rosenbrock_in_any_units(method, unit, scale, offset):
    result = mg.minimize(lambda x: offset + scale * rosenbrock(x / unit), START * unit, method)
    assert result.converged
    assert result.iterations < 300
    assert_allclose(result.x / unit, [1, 1], atol=1e-6)


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize(
    ("f", "x0", "best"),
    [
        (lambda x: (x - 1) ** 2 if x > 0 else 1 - 2 * x, -30, 1),
        (lambda x: mg.sum(x * mg.log(x)), [5, 1e-3], [1 / np.e] * 2),
        (lambda x: (x - 1e9) ** 2, 0, 1e9),
        (lambda x: 1 + x**4, 1.3, 0),
        (lambda x: x[0] ** 2 + mg.cos(x[1]), [1, 0.1], [0, np.pi]),
        (lambda x: (x[0] + x[1] - 1) ** 2, [3, 1], [1.5, -0.5]),
    ],
    ids=["branches", "a domain", "far away", "flat bottom", "past a saddle", "a line of minima"],
)
def test_awkward_minima(f, x0, best, method):
    result = mg.minimize(f, x0, method)
    assert result.converged
    assert_allclose(result.x, best, atol=1e-5)
    assert np.all(np.diff(result.costs) <= 1e-14 * abs(result.costs[:-1]))


@pytest.mark.parametrize("method", ALL)
def test_maximize_on_a_dict(method):
    result = mg.maximize(lambda p: 5 - mg.sum((p["w"] - [1, 2]) ** 2) - p["b"] ** 2, {"w": [0, 0], "b": 1}, method)
    assert_allclose([*result.x["w"], result.x["b"], result.fun], [1, 2, 0, 5], atol=1e-7)
    assert (result.path[0]["b"], result.costs[0]) == (1, -1)


@pytest.mark.parametrize(
    ("method", "moved_to"), [("gd", [2.4, 3.2]), ("normalized", [2.94, 3.92]), ("newton", [2.7, 3.6])]
)
def test_a_fixed_step_is_the_textbook_update(method, moved_to):
    x0 = np.array([3.0, 4.0])
    result = unconverged(lambda x: x @ x, x0, method, step=0.1, max_iter=1, match="max_iter=1")
    assert_allclose(result.path, [[3, 4], moved_to], rtol=1e-14)
    assert_allclose([*result.x, result.fun], [*moved_to, np.dot(moved_to, moved_to)], rtol=1e-14)
    assert list(x0) == [3, 4]


def test_newton_solves_a_badly_scaled_quadratic_in_one_step():
    result = mg.minimize(lambda x: 1e20 * x[0] ** 2 + (x[1] - 1) ** 2, [1, 3], "newton")
    assert (result.converged, result.iterations) == (True, 1)


@pytest.mark.parametrize(
    ("f", "method", "step", "message"),
    [
        (lambda x: x * x, "gd", 1.01, "diverges: step=1.01 is too large"),
        (lambda x: x**4, "gd", 50, "diverges: step=50 is too large"),
        (lambda x: x * x, "gd", 1, "hopping between two points: step=1 is too large"),
        (lambda x: mg.cos(2 * x), "gd", 1.1, "oscillates without settling: step=1.1 is too large"),
        (lambda x: x * mg.log(x), "gd", 3, "left the function's domain: step=3"),
        (lambda x: x * x, "normalized", 0.3, "hopping between two points: a normalized step is always step=0.3"),
        (lambda x: x * x, "gd", 1e-30, "step=1e-30 is too small"),
    ],
)
def test_a_bad_step_stops_early_and_is_named(f, method, step, message):
    result = unconverged(f, 1.0, method, step, match=message)
    assert result.iterations < 1000
    assert np.isfinite([result.x, result.fun]).all()


def test_a_normalized_step_zigzags_down_the_valley_before_it_ends_up_hopping():
    result = unconverged(rosenbrock, START, "normalized", 0.1, match="hopping")
    assert result.iterations > 100
    assert result.x[0] > -0.5


def test_a_slowly_dying_zigzag_is_left_to_converge():
    assert mg.minimize(lambda x: x * x, 1.0, step=0.99).converged


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: 1e-20 * mg.exp(-x), "levels off"),
        (lambda x: -x * x, "unbounded below"),
        (lambda x: mg.maximum(x - 0.3, 0.6 - 2 * x), "kink"),
    ],
)
@pytest.mark.usefixtures("near_horizon")
def test_no_stationary_point_is_no_convergence(f, message, method):
    unconverged(f, 1.0, method, match=message)


@pytest.mark.usefixtures("near_horizon")
def test_ascent_without_a_top():
    unconverged(mg.exp, 690.0, run=mg.maximize, match="unbounded above")


def test_a_tail_and_a_slope_are_followed_far_enough_for_any_units():
    assert unconverged(lambda x: mg.exp(-x), 1.0, "lbfgs", match="levels off").x > 300
    assert unconverged(lambda x: x, 1.0, match="unbounded below in x").x < -1e90


def test_a_small_function_is_not_converged_for_being_small():
    unconverged(lambda x: 1e-30 * rosenbrock(x), START, max_iter=3, match="max_iter=3")
    unconverged(lambda x: 1e12 * x[0] ** 2 + 1e-6 * x[1] ** 2, [0, 1], step=1e-13, max_iter=3, match="step=1e-13")


@pytest.mark.parametrize("method", ALL)
def test_starting_at_the_answer(method):
    assert mg.minimize(rosenbrock, [1, 1], method).message == "Reached a minimum in 0 iterations."
    again = mg.minimize(mg.cos, np.pi, method)
    assert again.converged
    assert again.x == pytest.approx(np.pi, rel=1e-12)


def test_a_long_path_is_thinned_and_keeps_its_ends(monkeypatch):
    monkeypatch.setattr(watch, "MAX_PATH_ENTRIES", 40)
    result = mg.minimize(rosenbrock, START, "gd")
    assert len(result.path) <= 21 < len(result.costs)
    assert np.array_equal(result.path[[0, -1]], [START, result.x])


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    mg.minimize(rosenbrock, START, "newton")
    assert "f = " in screen.getvalue() if is_terminal else not screen.getvalue()


def test_plots(tmp_path, monkeypatch):
    monkeypatch.setattr(plot, "GRID", 15)
    first, second = (mg.minimize(rosenbrock, START, method) for method in ("newton", "lbfgs"))
    costs, contours = first.plot(second).axes
    assert np.array_equal(costs.lines[1].get_ydata(), second.costs)
    assert np.array_equal(contours.lines[0].get_xydata(), first.path)
    assert contours.collections
    assert len(mg.minimize(lambda x: x @ x, [1, 2, 3]).plot().axes) == 1
    mg.minimize(lambda x: mg.sum(x * mg.log(x)), [5, 1e-3]).plot().savefig(tmp_path / "domain.png")
    flat = unconverged(lambda p: 0 * p["$\\bad{$"][0], {"$\\bad{$": [0, 0]}, match="plateau")
    flat.plot().savefig(tmp_path / "flat.png")
    plt.close("all")


@pytest.mark.parametrize(
    ("f", "x0", "options", "message"),
    [
        (rosenbrock, START, {"method": "bfgs"}, "method is one of 'auto', 'gd'"),
        (rosenbrock, START, {"step": 0}, "positive"),
        (rosenbrock, START, {"step": "big"}, "positive"),
        (rosenbrock, START, {"max_iter": -1}, "whole number"),
        (rosenbrock, START, {"method": "lbfgs", "step": 0.1}, "its own steps"),
        (rosenbrock, [1, np.nan], {}, r"x0\[1\] is nan"),
        (rosenbrock, np.zeros(6000), {"method": "newton"}, "too large"),
        (mg.log, -1.0, {}, "not finite at x0.*log"),
        (mg.exp, START, {}, "single number"),
    ],
)
def test_bad_input(f, x0, options, message):
    with pytest.raises(ValueError, match=message):
        mg.minimize(f, x0, **options)


@pytest.mark.parametrize("f", [lambda x: (x.item() - 1) ** 2, lambda x: np.sin(x.value), lambda x: 2 * x.detach()])
def test_a_lost_gradient_is_no_stationary_point(f):
    with pytest.raises(ValueError, match=r"lost through detach\(\), \.value and \.item\(\)"):
        mg.minimize(f, 3.0)


@pytest.mark.usefixtures("near_horizon")
def test_the_sloping_floor_of_a_narrow_valley_is_not_stationary():
    def valley(x):
        return 1e8 * (x[0] - x[1]) ** 2 + 1e-3 * (x[0] + x[1])

    unconverged(valley, [3.0, 3.0], method="newton", max_iter=10, match="max_iter")
    unconverged(valley, [3.0, 3.0], match="unbounded below")


RNG = np.random.default_rng(0)
X, MANY = RNG.standard_normal((40, 3)), 120  # too many variables for a Hessian to be formed
Y = X @ [1, 2, 3] + RNG.standard_normal(40)
COLLINEAR = np.column_stack([X, X[:, 0] + 0.3 * X[:, 1]])


def line_through(offset):
    """Least squares whose slope is 2.15, in a valley that narrows as the offset grows."""
    return lambda b: np.sum((b[0] + b[1] * (offset + np.arange(4.0)) - np.array([3, 5, 7, 9.5])) ** 2)


def padded(f, size):
    return lambda x: f(x[:size]) + np.sum((x[size:] - 1) ** 2)


@pytest.mark.parametrize("method", ["auto", "newton", "lbfgs"])
@pytest.mark.parametrize("offset", [1e6, 1.7e9])
def test_a_narrow_valley_is_followed_to_its_end(method, offset):
    result = mg.minimize(line_through(offset), [1, 1], method)
    assert result.converged
    assert result.x[1] == pytest.approx(2.15, rel=1e-5)


@pytest.mark.parametrize("offset", [1e6, 1.7e9, 1e12])
def test_descent_that_stalls_in_a_valley_says_so_and_blames_no_kink(offset):
    result = unconverged(line_through(offset), [1, 1], "gd", max_iter=30, match='(narrow valley|max_iter).*"auto"')
    assert result.fun > 20


@pytest.mark.parametrize(
    ("model", "x", "truth", "start"),
    [
        (lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]), np.linspace(7, 12, 30), [-2500, 45, 0.9], [-1500, 40, 0.8]),
        (lambda b, x: b[0] * np.exp(-b[1] * x), np.linspace(0, 9e7, 10), [3e-9, 2e-8], [1e-8, 1e-7]),
        (lambda b, x: b[0] * (1 - np.exp(-b[1] * x)), np.arange(1.0, 8), [200, 0.5], [1, 1000]),
    ],
    ids=["a curved valley", "small units", "from a plateau"],
)
def test_a_hard_curve_is_fitted_by_default(model, x, truth, start):
    result = mg.minimize(lambda b: np.sum((model(b, x) - model(truth, x)) ** 2), start)
    assert result.converged
    assert result.iterations < 150
    assert_allclose(result.x, truth, rtol=1e-7)


def test_a_small_variable_gets_its_own_digits():
    result = mg.minimize(lambda x: (x[0] - 1e6) ** 2 + (x[1] - 2e-6) ** 2 + (x[0] * x[1] - 2) ** 2, [1, 1])
    assert_allclose(result.x, [1e6, 2e-6], rtol=1e-9)


@pytest.mark.parametrize("method", ["auto", "lbfgs"])
@pytest.mark.parametrize(
    ("f", "x0", "named"),
    [
        (lambda x: 1 + np.exp(-x), 1.0, "x"),
        (lambda x: 1 + 1 / x, 1.0, "x"),
        (lambda x: -np.exp(-((x - 3e4) ** 2)), 0.0, "x"),
        (lambda x: (x[0] - 1) ** 2 + np.exp(-x[1]), [3, 800], r"x\[1\]"),
        (lambda x: 1 + (x[0] - x[1]) ** 2 + np.exp(-x[0] - x[1]), [3, 0], r"x\[0\], x\[1\]"),
        (padded(lambda x: 1 + np.exp(-x[0]), 1), np.zeros(MANY), r"x\[0\]"),
    ],
)
@pytest.mark.usefixtures("near_horizon")
def test_a_plateau_is_not_a_minimum(f, x0, named, method):
    assert unconverged(f, x0, method, match=f"levels off in {named} without").ending is Ending.PLATEAU


@pytest.mark.parametrize(
    ("f", "x0", "least"),
    [
        (mg.cos, 0.0, -1),
        (lambda x: x[0] ** 2 + mg.cos(x[1]), [1, 0], -1),
        (lambda x: (x[0] * x[1] - 1) ** 2, [0, 0], 0),
        (lambda x: x**3 + x**4, 1.0, -27 / 256),
        (lambda x: -np.exp(-((x - 30) ** 2)), 0.0, -1),
        (padded(lambda x: mg.cos(x[0]), 1), np.zeros(MANY), -1),
    ],
    ids=["a peak", "a saddle", "zeros", "an inflection", "underflow", "a saddle among many"],
)
def test_the_default_gets_past_where_descent_comes_to_rest(f, x0, least):
    result = mg.minimize(f, x0)
    assert result.converged
    assert result.fun == pytest.approx(least, abs=1e-12)


@pytest.mark.parametrize("method", ["gd", "newton", "lbfgs"])
def test_a_saddle_is_not_a_minimum(method):
    unconverged(lambda x: x[0] ** 2 + mg.cos(x[1]), [1, 0], method, match="saddle")
    unconverged(lambda x: x[0] ** 2 + x[1] ** 3, [1, 0], method, match="lower nearby")
    unconverged(lambda x: x * x, 0.0, method, run=mg.maximize, match="not at a maximum")


@pytest.mark.parametrize("method", ["auto", "lbfgs"])
@pytest.mark.parametrize(
    ("f", "x0", "least", "free"),
    [
        (lambda w: np.sum((COLLINEAR @ w - Y) ** 2), np.zeros(4), np.linalg.lstsq(X, Y)[1][0], (0, 1, 3)),
        (lambda x: (x[0] - 1) ** 2, [3, 1], 0, (1,)),
        (lambda x: (x @ x - 1) ** 2, [2, 1], 0, (0, 1)),
        (lambda x: mg.norm(x) ** 2, [0, 0], 0, ()),
        (lambda x: x * mg.log(x) + 46 * x, 1.0, -np.exp(-47), ()),
    ],
    ids=["collinear", "unused", "a circle", "no Hessian", "beside the edge"],
)
def test_a_minimum_need_not_be_a_bowl(f, x0, least, free, method):
    result = mg.minimize(f, x0, method)
    assert (result.converged, result.variables) == (True, free)
    assert result.fun == pytest.approx(least, rel=1e-9, abs=1e-22)
    assert ("one of many" in result.message) == bool(free)


@pytest.mark.parametrize("x0", [-3.0, 5.0])
def test_the_exact_flat_of_a_hinge_is_a_minimum(x0):
    assert mg.minimize(lambda x: mg.relu(1 - x) ** 2, x0).converged


@pytest.mark.parametrize(("method", "rows"), [("auto", 10), ("lbfgs", 20), ("lbfgs", 40)])
@pytest.mark.usefixtures("near_horizon")
def test_a_kink_in_several_variables_is_not_confirmed(method, rows):
    result = unconverged(lambda w: np.sum(abs(X @ w - Y)[:rows]), np.zeros(3), method, match="kink")
    sides = np.hstack([X[:rows], np.eye(rows), -np.eye(rows)])
    least = linprog(
        [0] * 3 + [1] * 2 * rows, A_eq=sides, b_eq=Y[:rows], bounds=[(None, None)] * 3 + [(0, None)] * 2 * rows
    )
    assert result.fun == pytest.approx(least.fun, rel=0.02)


@pytest.mark.parametrize("f", [lambda p: np.sum(abs(p)), np.linalg.norm, lambda p: p @ p + abs(p[0])])
def test_a_start_exactly_on_a_kink_is_not_confirmed_either(f):
    assert unconverged(f, np.zeros(2), match="stopped on a kink").fun == 0


def test_a_large_constant_does_not_hide_a_kink():
    unconverged(lambda p: 1e10 + np.sum(abs(p)), np.zeros(2), match="stopped on a kink")


def test_a_kink_in_one_variable_is_confirmed_by_its_two_sides():
    assert mg.minimize(abs, 0.0).converged


def test_a_valley_of_kinks_is_not_called_a_saddle():
    A, on_the_floor = np.array([[2, -2, 1, -1], [-3, 3, 0, -2]]), np.array([1.0, 2, 5, 0])
    unconverged(lambda p: np.sum(abs(A @ p - 3)), on_the_floor, match="stopped on a kink")


def test_the_other_variables_slide_along_the_edge_of_the_domain():
    result = unconverged(lambda x: x[0] ** 1.5 + x[0] + (x[1] - 2) ** 2, [1, 0], match=r"edge.* in x\[0\],")
    assert_allclose(result.x, [0, 2], atol=1e-9)


def test_many_variables_need_no_hessian(monkeypatch):
    monkeypatch.delattr(objective, "from_hessian")
    rng = np.random.default_rng(1)
    A, b, units = rng.standard_normal((300, MANY)), rng.standard_normal(300), 10 ** rng.uniform(-6, 6, MANY)
    scaled = mg.minimize(lambda w: np.sum((A @ (w * units) - b) ** 2), np.zeros(MANY))
    assert scaled.converged
    assert_allclose(scaled.x * units, np.linalg.lstsq(A, b)[0], atol=1e-8)
    assert mg.minimize(lambda w: np.sum((A[:50] @ w - b[:50]) ** 2), np.zeros(MANY)).converged
    valley = mg.minimize(padded(line_through(1e6), 2), np.ones(MANY))
    assert valley.converged
    assert valley.x[1] == pytest.approx(2.15)
    for offset in (1.7e9, 1.7e12):
        unconverged(padded(line_through(offset), 2), np.ones(MANY), "gd", max_iter=20, match="valley|max_iter")


def test_a_rule_that_works_on_arrays_only_still_converges():
    cosh = mg.Op("my_cosh", np.cosh, lambda g, out, x: g * np.vectorize(math.sinh)(np.asarray(x, float)))
    for size in (2, MANY):
        result = mg.minimize(lambda x: mg.sum(cosh(x - 2)), np.linspace(0, 1, size))
        assert result.converged
        assert_allclose(result.x, 2)


def test_a_step_makes_the_default_plain_descent():
    result = mg.minimize(lambda x: x * x, 1.0, step=0.25)
    assert (result.method, *result.path[:3]) == ("gd", 1, 0.5, 0.25)


def test_momentum_and_adam_follow_their_formulas():
    heavy = unconverged(lambda x: x * x, 1.0, "momentum", 0.1, max_iter=2, match="max_iter")
    assert_allclose(heavy.path, [1, 0.8, 0.8 - 0.9 * 0.2 - 0.16])
    adam = unconverged(lambda x: x * x, 1.0, "adam", 0.1, max_iter=2, match="max_iter")
    m, v = (0.09 * 2 + 0.1 * 1.8) / (1 - 0.9**2), (0.000999 * 4 + 0.001 * 1.8**2) / (1 - 0.999**2)
    assert_allclose(adam.path, [1, 0.9, 0.9 - 0.1 * m / v**0.5])


@pytest.mark.parametrize("method", ["momentum", "adam"])
def test_momentum_and_adam_converge_at_a_fixed_step(method):
    result = mg.minimize(lambda x: (x[0] - 1) ** 2 + 5 * (x[1] + 2) ** 2, [3, 1], method, 0.1)
    assert result.converged
    assert_allclose(result.x, [1, -2], rtol=1e-8)
