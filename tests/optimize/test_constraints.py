"""Bounds, constraints and walls. The numbered problems and their optima are Hock and Schittkowski's."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import minigraph as mg
from minigraph.models import FitWarning, maximum_likelihood
from minigraph.optimize import ConvergenceWarning, Ending


def at_least_zero(f):
    return {"type": "ineq", "fun": f}


def zero(f):
    return {"type": "eq", "fun": f}


def bowl(p):
    return (p[0] - 0.3) ** 2 + 4 * (p[1] - 0.9) ** 2


def walled(beyond):
    return lambda p: bowl(p) if p[0] + p[1] <= 1 else beyond


SUM_TO_ONE, ON_SPHERE = zero(lambda p: p.sum() - 1), zero(lambda x: x @ x - 1)
# Each has a function, a start, bounds, constraints and the least value.
PROBLEMS = {
    "7": (
        lambda x: np.log(1 + x[0] ** 2) - x[1],
        [2, 2],
        None,
        zero(lambda x: (1 + x[0] ** 2) ** 2 + x[1] ** 2 - 4),
        -(3**0.5),
    ),
    "71": (
        lambda x: x[0] * x[3] * x[:3].sum() + x[2],
        [1, 5, 5, 1],
        (1, 5),
        NonlinearConstraint(lambda x: [np.prod(x), x @ x], [25, 40], [np.inf, 40]),
        17.0140173,
    ),
    "a corner where four meet": (
        lambda x: -x[0] - 2 * x[1],
        [0, 0],
        Bounds(0, np.inf),
        LinearConstraint([[1, 1], [0, 1], [1, 2], [1, 3]], ub=[4, 3, 7, 10]),
        -7,
    ),
    "a start on a peak at a bound": (lambda x: -(x**2), 0.0, (0, 1), (), -1),
    "a way down only between two bounds": (lambda x: -x[0] * x[1], [0, 0], (0, 1), (), -1),
    "a way down only beside a free variable": (
        lambda x: x[1] ** 2 + 4 * x[0] * x[1],
        [0, 0],
        [(0, 1), (None, None)],
        (),
        -4,
    ),
    "a start on the highest point of a sphere": (lambda x: x**2 @ [1, 2, 3], [0, 0, 1], None, ON_SPHERE, 1),
    "a start where the constraint has no slope": (np.sum, [0, 0], None, ON_SPHERE, -(2**0.5)),
    "a log at the bounds": (lambda p: p @ np.log(p), [0.7, 0.1, 0.1, 0.1], (0, 1), SUM_TO_ONE, -np.log(4)),
    "a wall at the constraint": (walled(np.inf), [0.1, 0.1], None, at_least_zero(lambda p: 1 - p.sum()), 0.032),
    "one equality twice": (bowl, [0, 0], None, [SUM_TO_ONE, zero(lambda p: 2 * p.sum() - 2)], 0.032),
    "an infinite slope at the bound": (lambda x: np.sqrt(x[0]) + (x[1] - 1) ** 2, [1, 0], (0, None), (), 0),
    "a minimum just inside": (lambda x: (1e9 * x - 1) ** 2, 1.0, (0, None), (), 0),
    "no room": (bowl, [0, 0], [(1, 1), (2, 2)], (), 5.33),
    "many": (lambda x: np.sum((x - np.resize([1, -1], 5000)) ** 2), np.ones(5000), (0, None), (), 2500),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_reaches_the_constrained_minimum(name):
    f, start, bounds, constraints, least = PROBLEMS[name]
    result = mg.minimize(f, start, bounds=bounds, constraints=constraints)
    assert result.converged
    assert result.fun == pytest.approx(least, abs=1e-7)
    last_cost = mg.sum(
        f(mg.Node(result.x))
    ).item()  # on nodes, as NumPy's dot product adds in the processor's own order
    assert (result.costs[-1], len(result.path)) == (last_cost, result.iterations + 1)


def test_bounds_may_be_nested_and_the_result_names_what_is_active():
    def f(p, target):
        return -np.sum((p["w"] - target) ** 2) - (p["b"] - target) ** 2 - (p["c"] - target) ** 2

    start, bounds = {"w": np.zeros(2), "b": 0, "c": 0}, {"w": [(None, 1), (0, 9)]}
    result = mg.maximize(f, start, args=3, bounds=bounds, constraints=at_least_zero(lambda p: 2 - p["b"]))
    assert_allclose(mg.flatten(result.x)[0], [1, 3, 2, 3])
    assert result.active == ("x['w'][0] <= 1", "constraints[0]")
    assert "Active: x['w'][0] <= 1, constraints[0]." in result.message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bounds": [(0, 1)] * 3}, "one for each of 2"),
        ({"bounds": [(0, 1), (2, 1)]}, r"x\[1\] cannot lie between"),
        ({"bounds": {"s": (0, 1)}}, "the key 's'"),
        ({"constraints": [bowl]}, r"constraints\[0\] must be"),
        ({"bounds": (0, 0.2), "constraints": SUM_TO_ONE}, "No point was found"),
        ({"bounds": (0, 1), "step": 0.1}, "leave out"),
    ],
)
def test_a_bad_limit_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        mg.minimize(bowl, [0.1, 0.1], **options)


@pytest.mark.parametrize("beyond", [np.inf, np.nan, 1e10, 5.0])
def test_a_slanted_wall_asks_for_constraints_and_the_best_point_is_kept(beyond):
    with pytest.warns(ConvergenceWarning, match="give it as `constraints`"):
        result = mg.minimize(walled(beyond), [0.1, 0.1])
    assert result.fun == pytest.approx(min(result.costs))
    with pytest.warns(FitWarning, match="met a wall"):
        fit = maximum_likelihood(lambda p: -walled(beyond)(p) - p[2] ** 2, [0.1, 0.1, 1])
    assert not fit.converged


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x[0] ** 4 + x[1] ** 4 - 2.05 * (x[0] * x[1]) ** 2 + (x @ x) ** 3,
        lambda x: (x[1] - x[0] ** 2) * (x[1] - 2 * x[0] ** 2) + x[0] ** 6,
    ],
)
def test_a_saddle_that_rises_along_each_axis_is_left(f):
    assert mg.minimize(f, [0.0, 0]).fun < -1e-7


def test_a_partly_lost_gradient_is_never_called_a_minimum():
    def f(x):
        return (x[0].item() - 3) ** 2 + x[1] ** 2

    with pytest.raises(ValueError, match="by more than its gradient says"):
        mg.minimize(f, [1.0, 1])
    with pytest.warns(ConvergenceWarning):
        result = mg.minimize(lambda x: (x[0].item() - 3) ** 2 + x @ x, [1.0, 1], step=0.25)
    assert result.ending is Ending.LOST_GRADIENT


def test_standard_errors_are_those_within_the_active_constraints():
    counts = np.array([30.0, 50, 20, 0])
    fit = maximum_likelihood(lambda p, n: n * np.log(p), [0.25] * 4, counts, bounds=(0, 1), constraints=SUM_TO_ONE)
    p = counts[:3] / 100
    assert (fit.converged, fit.active) == (True, ("p[3] >= 0", "constraints[0]"))
    assert_allclose(fit.covariance().iloc[:3, :3], (np.diag(p) - np.outer(p, p)) / 100)
    assert np.isnan(fit.covariance().iloc[3, 3])


def test_a_curved_constraint_adds_its_curvature():
    rows = np.random.default_rng(0).normal([3, 1], 1, (50, 2))
    fit = maximum_likelihood(lambda u, x: x @ u, [1.0, 0], rows, constraints=ON_SPHERE)
    assert np.trace(fit.covariance()) == pytest.approx(1 / np.linalg.norm(rows.sum(0)))


def test_a_step_to_an_indefinite_covariance_is_shortened():
    rows = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.97], [0.97, 1]], 200)

    def by_cholesky(r, rows):
        root = np.linalg.cholesky(np.eye(2) + r * (1 - np.eye(2)))
        return -np.log(root[1, 1]) - np.sum(np.linalg.solve(root, rows.T) ** 2, axis=0) / 2

    fit = maximum_likelihood(by_cholesky, 0.5, rows)
    assert (fit.converged, fit.params) == (True, pytest.approx(0.97, abs=0.01))


@pytest.mark.parametrize("kind", [zero, lambda f: at_least_zero(lambda x: -f(x))])
@pytest.mark.parametrize("start", [[1, 1], [1, 0], [1, 1, 1]])
def test_a_start_opposite_the_minimum_goes_all_the_way_round(kind, start):
    result = mg.minimize(lambda x: x @ np.array(start), start, constraints=kind(lambda x: x @ x - 1))
    assert result.converged
    assert_allclose(result.x, -np.array(start) / np.linalg.norm(start), atol=1e-7)


def test_a_start_that_is_moved_keeps_off_the_bounds():
    assert mg.minimize(lambda x: x - np.log(x), -1.0, bounds=zip([0], [None], strict=True)).x == pytest.approx(1)
    mean = zero(lambda p: p @ np.arange(1, 7) - 5)
    die = mg.minimize(lambda p: p @ np.log(p), np.ones(6) / 6, bounds=(0, 1), constraints=[SUM_TO_ONE, mean])
    assert die.converged
    assert np.ptp(np.diff(np.log(die.x))) < 1e-6


@pytest.mark.parametrize("kind", [zero, at_least_zero, lambda f: NonlinearConstraint(f, 1, 1)])
@pytest.mark.parametrize("holds", [lambda x: x[0] <= 1, lambda x: bool(x[0] <= 1), lambda x: [x[0], x[0] <= 1]])
def test_a_constraint_that_is_a_comparison_is_refused(kind, holds):
    with pytest.raises(ValueError, match=r"constraints\[0\] returns True or False"):
        mg.minimize(lambda x: (x[0] - 3) ** 2, [0.0], constraints=kind(holds))


@pytest.mark.parametrize(
    ("constraint", "start"),
    [(zero(lambda p: abs(p[0] + p[1] - 1)), [0.5, 0.5]), (at_least_zero(lambda p: 0.5 - np.sum(abs(p))), [2.0, 0.1])],
)
def test_a_run_does_not_creep_along_a_kink_in_a_constraint(constraint, start):
    with pytest.warns(ConvergenceWarning, match="no max or abs|on a kink"):
        result = mg.minimize(bowl, start, constraints=constraint, max_iter=300)
    assert result.iterations < 150


@pytest.mark.parametrize(
    ("f", "constraint"),
    [
        (lambda x: np.sum((x - 2) ** 2), at_least_zero(lambda x: 1 - np.max(abs(x)))),
        (lambda x: -x[0] - 2 * x[1], at_least_zero(lambda x: 1 - np.max(abs(x)))),
        (bowl, zero(lambda x: (x[0] - x[1]) ** 2)),
    ],
)
def test_a_constraint_that_is_not_smooth_gets_the_blame(f, constraint):
    with pytest.warns(ConvergenceWarning, match="cannot follow a constraint"):
        mg.minimize(f, [0.0, 0], constraints=constraint)


def test_a_kink_in_the_function_is_not_blamed_on_a_smooth_constraint():
    with pytest.warns(ConvergenceWarning, match="stopped on a kink"):
        result = mg.minimize(lambda p: np.max(abs(p - np.array([2, 1, 0.3]))), [0.0, 0, 1], constraints=SUM_TO_ONE)
    assert result.fun == pytest.approx(2.3 / 3)


@pytest.mark.parametrize(
    ("f", "start"),
    [
        (lambda p: 2 * p @ p + 2 * p[0] - 4 * abs(p[0]), [0.0]),
        (lambda p: p @ p + p[0] + 2 * p[1] - p[2] + 2 * abs(2 * p[0] + p[1] - p[2]), [0.0, 0, 0]),
        (lambda p: 2 * p @ p - 3 * np.max(np.array([[-2, -2], [-2, -2], [1, 0]]) @ p), [0.0, 0]),
    ],
)
def test_a_kink_on_a_bound_does_not_hide_a_way_down(f, start):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = mg.minimize(f, start, bounds=(0, 1))
    assert result.ending is Ending.KINK or result.fun < f(np.array(start)) - 1e-3


@pytest.mark.parametrize("hinge", [lambda z: np.maximum(z, 0), lambda z: z if z > 0 else 0 * z])
@pytest.mark.parametrize("k", range(4))
def test_a_kink_that_cuts_a_corner_is_found_beside_any_axis(hinge, k):
    with pytest.warns(ConvergenceWarning, match="stopped on a kink"):
        mg.minimize(lambda p: p.sum() - 1.5 * hinge(2 * p[k] - p.sum()), np.zeros(4), bounds=(0, 1))


HINGES = {
    "maximum": lambda z: np.maximum(z, 0),
    "if": lambda z: z if z > 0 else 0 * z,
    "where": lambda z: np.where(z > 0, z, 0),
    "mask": lambda z: z * (z > 0),
    "value": lambda z: z if z.value > 0 else 0 * z,
    "argmax": lambda z: np.stack([0 * z, z])[np.argmax(np.stack([0 * z, z]))],
    "key": lambda z: {0: 0 * z, 1: z}[np.argmax(np.stack([0 * z, z]))],
    "sort": lambda z: np.sort(np.stack([z, 0 * z]))[1],
}


@pytest.mark.parametrize("name", HINGES)
def test_a_kink_is_found_among_many_bounds_however_it_is_spelled(name):
    with pytest.warns(ConvergenceWarning, match="stopped on a kink"):
        mg.minimize(lambda p: p.sum() - 1.5 * HINGES[name](2 * p[50] - p.sum()), np.zeros(60), bounds=(0, 1))


def test_a_smooth_function_is_not_probed_off_each_of_many_bounds():
    target = np.resize([1, -1], 2000)
    result = mg.minimize(lambda p: np.sum((p - target) ** 2), np.ones(2000), bounds=(0, None))
    assert result.converged
    assert result.objective.evaluations < 200


def test_the_search_for_a_kink_stays_within_narrow_bounds():
    seen = []

    def f(p):
        seen.append(p.value.copy())
        return abs(p[0]) + (p[1] - 1) ** 2

    assert mg.minimize(f, [0.0, 0.5], bounds=[(0, 1e-13), (0, 2)]).converged
    assert np.all((np.array(seen) >= 0) & (np.array(seen) <= [1e-13, 2]))


def test_a_kink_that_the_bounds_hold_on_every_side_is_confirmed():
    target = np.array([2, -1, 0.25])
    result = mg.minimize(lambda w: np.sum((w - target) ** 2 + abs(w)), np.ones(3), bounds=(0, None))
    assert result.converged
    assert_allclose(result.x, [1.5, 0, 0])


@pytest.mark.parametrize(
    ("f", "constraint", "least"),
    [
        (lambda p: np.sum(abs(p - np.array([0, 1, 0]))), SUM_TO_ONE, 0),
        (lambda p: 2 * p @ p + 3 * abs(2 * p[1] - p[0]), at_least_zero(np.sum), 0),
        (lambda p: 2 * p @ p - abs(p[0]), at_least_zero(np.sum), -0.125),
    ],
)
def test_rounding_beside_a_kink_is_no_lost_gradient(f, constraint, least):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = mg.minimize(f, np.zeros(3), constraints=constraint)
    assert result.ending in (Ending.MINIMUM, Ending.KINK)
    assert result.fun == pytest.approx(least, abs=1e-9)


@pytest.mark.parametrize("loss", [lambda p: np.log(np.cosh(p)), lambda p: np.log(1 + p**2), lambda p: 1 - np.cos(p)])
@pytest.mark.parametrize("start", [[0.3, 0.7], [0.42, 0.11], [0.9, -0.2]])
def test_a_minimum_around_which_f_rounds_to_zero_is_confirmed(loss, start):
    result = mg.minimize(lambda p: np.sum(loss(p)), start, constraints=at_least_zero(lambda p: 1 - p @ p))
    assert result.converged
    assert_allclose(result.x, 0, atol=1e-7)


@pytest.mark.parametrize("start", [[0.0, 0], [1.0, 2]])
def test_a_minimum_at_the_origin_may_lie_on_a_constraint(start):
    result = mg.minimize(lambda p: p @ p, start, constraints=at_least_zero(np.sum))
    assert result.converged
    assert_allclose(result.x, 0, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("bounds", [None, (0, None)])
@pytest.mark.parametrize("loss", [lambda r: r**4, lambda r: mg.relu(r - 0.1) ** 2])
def test_a_continuous_gradient_is_no_kink_where_the_loss_reaches_zero(loss, bounds, seed):
    B, weights = np.random.default_rng(seed).normal(size=(18, 6)), np.array([0, 1, 0, 2, 0, 3.0])
    assert mg.minimize(lambda w: np.sum(loss(B @ w - B @ weights)), np.ones(6), bounds=bounds).converged


def test_a_narrow_peak_far_from_zero_is_no_kink():
    times = 1.7e9 + 0.1 * np.random.default_rng(0).standard_cauchy(200)
    fit = maximum_likelihood(lambda p: -np.log1p(((times - p[0]) / p[1]) ** 2) - np.log(p[1]), [np.median(times), 0.1])
    assert fit.converged


@pytest.mark.parametrize("mean", [5.95, 5.97, 5.99])
def test_a_small_probability_of_greatest_entropy_is_not_left_at_zero(mean):
    faces = np.arange(1, 7)
    loaded = [SUM_TO_ONE, zero(lambda p: faces @ p - mean)]
    result = mg.minimize(lambda p: np.sum(p * np.log(p)), np.full(6, 1 / 6), bounds=(0, 1), constraints=loaded)
    assert_allclose(result.x[1:] / result.x[:-1], result.x[-1] / result.x[-2], rtol=1e-4)  # Gibbs's distribution


def test_a_variable_reaches_its_bound_although_another_must_stay_just_off_its_own():
    result = mg.minimize(lambda p: (p[0] + 1) ** 2 + np.log(p[1]) + 1e-12 / p[1], [1, 2e-12], bounds=(0, None))
    assert result.active == ("x[0] >= 0",)
    assert result.x[1] == pytest.approx(1e-12, rel=1e-6, abs=0)


def test_a_constrained_run_names_the_max_iter_that_was_given():
    with pytest.warns(ConvergenceWarning, match="max_iter=3 "):
        mg.minimize(
            lambda p: np.sum((p - 2) ** 6), [0.0, 1, 9], constraints=zero(lambda p: p[0] - p[1] ** 3), max_iter=3
        )


def test_a_bound_on_a_wall_is_named():
    def walled(x):
        return 1e10 if x[0] <= 0 else (x[0] + 1) ** 2 + (x[1] - 2) ** 2

    with pytest.warns(ConvergenceWarning, match=r"bound on x\[0\]. Move it a little inside"):
        mg.minimize(walled, [1.0, 1], bounds=(0, None))
    assert mg.minimize(walled, [1.0, 1], bounds=(1e-12, None)).converged
