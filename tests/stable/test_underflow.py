"""A gradient that is too small for a float on the way back, at a step whose slope is large enough to make up for it."""

import dask.array as da
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minigraph as mg
from minigraph.core import walk

CASES = [
    ("x * 1e300 * 1e-200 * 1e-200", 1.0),
    ("x * 1e300 * 1e-200 * 1e-200", 0.0),
    ("1 / cosh(x)", 400.0),
    ("1 / cosh(x)", 690.0),
    ("1 / cosh(x)", np.float32(50)),
    ("x + 1 / cosh(x)", 400.0),
    ("arctan(sinh(x))", 400.0),
    ("x**3 / (exp(x) - 1)", 400.0),
    ("x**3 / (exp(x) - 1)", np.float32(60)),
    ("x**170 * exp(-x) / 7.257415615307994e306", 60.0),
    ("1 / (x * x * x)", 1e60),
    ("1e30 * (1 / cosh(x))", 600.0),  # which overflows with the scale
    ("1e200 * (1 / cosh(x))", 700.0),
]


def backward(f, x):
    node = mg.Node(x)
    f(node).backward()
    return node.grad


def sech(x):
    return 1 / np.cosh(x)


def sech_slope(x):
    return -np.tanh(x) / np.cosh(x)


@pytest.mark.parametrize(("formula", "x"), CASES)
@pytest.mark.parametrize("executor", [None, "numpy", "native"])
def test_every_derivative_keeps_its_digits(formula, x, executor):
    f, exact = (
        eval(f"lambda x: {formula}", names) for names in (dict(vars(np)), vars(mpmath) | {"arctan": mpmath.atan})
    )
    with mpmath.workdps(400):
        slope, curvature = (float(mpmath.diff(exact, mpmath.mpf(float(x)), order)) for order in (1, 2))
    run = (lambda g: mg.compile(g, executor)) if executor else (lambda g: g)
    many = np.full(4, x)
    slopes = [
        backward(f, x),
        run(mg.grad(f))(x),
        run(lambda x: mg.jvp(f, x, 1.0)[1])(x),
        run(mg.jacobian(f))(many)[0, 0],
        run(mg.jacobian(lambda x: f(x + np.zeros(100, many.dtype))))(x)[0],
    ]
    curvatures = [run(mg.grad(mg.grad(f)))(x), run(mg.hessian(lambda x: np.sum(f(x))))(many)[0, 0]]
    tolerance = 1e-5 if many.dtype == np.float32 else 1e-11
    assert_allclose(slopes, slope, rtol=tolerance)
    assert_allclose(curvatures, curvature, rtol=tolerance)
    assert {found.dtype for found in slopes + curvatures} == {many.dtype}


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_an_entry_that_is_infinite_or_unused_leaves_the_others_their_scale(run):
    x = np.array([0.0, 400.0, -1.0])
    with pytest.warns(mg.NotFiniteWarning):
        found = run(mg.grad(lambda x: np.sqrt(x[0]) + np.sum(np.where(x > 0, sech(np.sqrt(x) ** 2), 0))))(x)
    assert_allclose(found, [np.inf, sech_slope(400), 0])


@pytest.mark.parametrize(
    "use",
    [np.tanh, lambda g: 1 / g, lambda g: np.clip(g, 0, 1e40), lambda g: g if g < 1e40 else -g, lambda g: g > 1e40],
)
def test_an_overflow_of_the_scale_cannot_hide_in_what_is_done_with_the_gradient(use):
    compiled = mg.compile(lambda x: use(mg.grad(np.exp)(x)))
    for x in (1.0, 60.0, 1.0, 300.0):
        assert_allclose(compiled(x), use(np.exp(x)))


def test_nor_in_a_loop_that_is_differentiated_in_turn():
    def descend(x):
        for _ in range(40):
            x = x - 1e-3 * np.tanh(1e-26 * mg.grad(np.exp)(x))
        return x

    assert_allclose(mg.compile(mg.value_and_grad(descend))(60.0), mg.value_and_grad(descend)(60.0))


def test_a_steps_gradient_may_be_large_where_the_variables_is_not():
    x = mg.Node(np.array([1.0]))
    joined = np.concatenate([x, [1.0]])
    np.sum(joined * [1, 1e300]).backward()
    assert_array_equal(joined.grad, [1, 1e300])


@pytest.mark.parametrize("rounds", [1, 40])
@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_a_users_rule_gets_the_true_gradient(rounds, run):
    clipped = mg.Op("clipped", lambda x: x, lambda g, out, x: np.clip(g, -1, 1))
    by_vjp = mg.Op("by_vjp", np.sin, lambda g, out, x: mg.vjp(np.sin, x)[1](g))

    def f(x, y):
        for _ in range(rounds):
            x = 3 * clipped(by_vjp(x))
        return x + sech(y)

    assert_allclose(run(mg.grad(f, argnums=(0, 1)))(0.0, 400.0), [1, sech_slope(400)])
    assert_allclose(run(mg.grad(lambda x: 0.5 * clipped(x)))(1.0), 0.5)


def test_a_compiled_loop_carries_the_scale_through_float32_weights():
    def f(w, x):
        for _ in range(40):
            x = x * w
        return sech(x)

    for x in (1.0, 60.0):
        expected = 40 * x * sech_slope(x)
        assert_allclose(mg.compile(mg.grad(f))(np.float32(1), np.float64(x)), expected, rtol=1e-6)


def test_on_dask():
    x = np.array([1.0, 400.0, 500.0, 600.0])
    for size in (1, 1e30):
        found = mg.compile(mg.grad(lambda x, size: size * np.sum(sech(x))))(da.from_array(x, 2), size)
        assert_allclose(found.compute(), size * sech_slope(x))


def test_a_gradient_that_is_a_graph_shows_no_scale_that_it_does_not_need():
    slope = mg.grad(lambda x: 6.022e23 * sech(x))(mg.Node(2.0))
    assert max(abs(node.value) for node in walk([slope])) < 1e25


def test_a_gradient_inside_a_compiled_loop_gets_its_masks():
    def descend(x):
        for _ in range(60):
            x = x - 0.01 * mg.grad(lambda x: np.where(x > 0, np.sqrt(x), x * x))(x)
        return x

    assert_allclose(mg.compile(descend)(-1.0), -(0.98**60))


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_a_users_rule_neither_sees_nor_hides_an_overflow_of_the_scale(run):
    clipped = mg.Op("clipped", lambda x: x, lambda g, out, x: np.clip(g, -1, 1))
    inner = mg.Op("inner", lambda x: x, lambda g, out, x: g * np.tanh(1e-26 * mg.grad(np.exp)(x)))
    assert_allclose(run(mg.grad(lambda x: 1e20 * (0.5e-20 * clipped(x))))(1.0), 0.5)
    assert_allclose(run(mg.grad(lambda x: np.sqrt(clipped(x))))(0.0), 1)
    assert_allclose(run(mg.grad(inner))(60.0), np.tanh(1e-26 * np.exp(60)))


def test_a_users_rule_may_refuse_what_is_not_finite():
    checked = mg.Op("checked", lambda x: x, lambda g, out, x: np.asarray_chkfinite(g))
    assert_allclose(mg.grad(lambda x: np.sum(np.exp(checked(x))))(np.full(2, 50.0)), np.exp(50))


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_a_gradient_that_is_too_small_for_a_float_passes_through_a_users_rule(run):
    clipped = mg.Op("clipped", lambda x: x, lambda g, out, x: np.clip(g, -1, 1))
    x = np.array([1.0, 360.0, 400.0])
    assert_allclose(run(mg.grad(lambda x: np.sum(1 / clipped(np.cosh(x)))))(x), sech_slope(x))


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_an_infinite_slope_stays_infinite_beside_a_large_one(run):
    with pytest.warns(mg.NotFiniteWarning):
        assert run(mg.grad(lambda x: np.sqrt(x) - 1e30 * x))(0.0) == np.inf


def test_a_compiled_function_goes_back_to_the_highest_scale():
    slope = mg.compile(mg.grad(lambda x, size: size * sech(x)))
    for x, size in [(1.0, 1e60), (1.0, 1e61), (690.0, 1.0), (1.0, 1e200), (600.0, 1e30), (600.0, 1e30), (690.0, 1.0)]:
        assert_allclose(slope(x, size), size * sech_slope(x))


def test_a_rule_that_takes_a_gradient_sees_no_overflow_to_warn_of():
    again = mg.Op("again", np.sin, lambda g, out, x: mg.grad(lambda y: g * np.sin(y))(x))
    assert_allclose(mg.grad(lambda x: 6e23 * again(x))(1.0), 6e23 * np.cos(1))


@pytest.mark.parametrize("executor", [None, "numpy", "native"])
@pytest.mark.parametrize(
    ("sizes", "x"),
    [
        (np.array([1e300, 1, 1e100, 0]), np.array([0.5, 400, 600, 1])),
        (np.float32([1e35, 1, 1e12, 0]), np.float32([0.5, 50, 60, 1])),
    ],
)
def test_a_huge_entry_costs_the_others_no_digits(sizes, x, executor):
    def each(x):
        return sizes * sech(x)

    def total(x):
        return np.sum(each(x))

    run = (lambda g: mg.compile(g, executor)) if executor else (lambda g: g)
    slopes = [
        backward(total, x),
        run(mg.grad(total))(x),
        np.diag(run(mg.jacobian(each))(x)),
        mg.grad(total)(mg.Node(x)).value,
    ]
    assert_allclose(slopes, [sizes * sech_slope(x)] * 4, rtol=1e-5)
    curvatures = sizes * sech(x) * (2 * np.tanh(x) ** 2 - 1)
    assert_allclose(np.diag(run(mg.hessian(total))(x)), curvatures, rtol=1e-5)
    assert_array_equal(run(lambda x: mg.grad(total)(x) < 0)(x), sizes > 0)


def test_nor_after_calls_that_needed_a_lower_scale():
    sizes, slopes = np.array([1e300, 1e290]), mg.compile(mg.grad(lambda x, sizes: np.sum(sizes * sech(x))))
    for x, last in [(1.0, 1e290), (1.0, 1e290), (400.0, 1.0), (1.0, 1e290), (360.0, 1.0)]:
        sizes[1] = last
        assert_allclose(slopes(np.array([1.0, x]), sizes), sizes * sech_slope(np.array([1.0, x])))


def test_nor_in_a_compiled_loop():
    def f(x, y):
        for _ in range(40):
            x = x * 0.999
        return 1e300 * x + sech(y)

    assert_allclose(mg.compile(mg.grad(f, argnums=(0, 1)))(1.0, 400.0), [1e300 * 0.999**40, sech_slope(400)])


def test_nor_on_dask():
    slopes = mg.grad(lambda x, sizes: np.sum(sizes * sech(x)))
    x, sizes = np.array([0.5, 400, 600, 1]), np.array([1e300, 1, 1e100, 0])
    roots = mg.compile(lambda x, sizes: np.cbrt(slopes(x, sizes)))(da.from_array(x, 2), sizes)
    assert_allclose(roots.compute(), np.cbrt(sizes * sech_slope(x)))


def in_a_loop(x, zero):
    total = 0
    for _ in range(200):
        total = total + 1e300 * zero * x + sech(x) / 200
    return total


@pytest.mark.parametrize("executor", [None, "numpy", "native"])
@pytest.mark.parametrize(
    "f",
    [
        lambda x, zero: 1e300 * (x - 400) ** 2 + sech(x),
        lambda x, zero: 1e300 * zero * x + sech(x),
        lambda x, zero: np.array([1, 1e300]) @ sech(np.eye(2) @ np.stack([x, zero + 1])) - 1e300 * sech(1.0),
        lambda x, zero: 1e-20 * (1e20 * np.linalg.inv(np.cosh(x) * np.eye(2))[0, 0]) + 1e300 * (zero * x),
        in_a_loop,
    ],
)
def test_a_huge_gradient_on_another_path_to_the_same_entry_costs_no_digits(f, executor):
    run = (lambda g: mg.compile(g, executor)) if executor else (lambda g: g)
    slopes = [
        backward(lambda x: f(x, mg.Node(0.0)), 400.0),
        run(mg.grad(f))(400.0, 0.0),
        run(mg.jacobian(lambda x, zero: f(x, zero) * np.ones(3)))(400.0, 0.0)[0],
        mg.grad(f)(mg.Node(400.0), 0.0).value,
    ]
    assert_allclose(slopes, sech_slope(400), rtol=1e-12)


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_one_rule_may_take_a_gradient_from_below_the_range_to_far_above_1(run):
    def f(A):
        return 1e100 / np.linalg.inv(A)[0, 0] + np.linalg.inv(A)[1, 1]

    assert_allclose(np.diag(run(mg.grad(f))(np.diag([1e-250, 1.0]))), [1e100, -1])


def test_a_gradient_that_is_a_graph_is_scaled_although_no_value_is_large():
    def f(x):
        x = np.sin(x)
        for factor in [1e10] * 35 + [1e-10] * 40:
            x = x * factor
        return x

    assert_allclose(mg.grad(f)(mg.Node(0.0)).value, 1e-50)


def test_python_never_sees_an_overflow_of_the_scale():
    def step(x):
        g = mg.grad(np.exp)(x)
        assert np.isfinite(g)
        return g if g > 10 else [g, g]

    compiled = mg.compile(step)
    for x in (60.0, 1.0, 5.0, 300.0, 1.0):
        assert_allclose(compiled(x), step(x))


def test_single_numbers_in_large_units_need_no_wide_pass(monkeypatch):
    monkeypatch.delattr("minigraph.stable.wide.Wide.of")
    assert_allclose(mg.grad(lambda x: 6e23 * np.sqrt(x))(4.0), 1.5e23)


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
@pytest.mark.parametrize("size", [1.0, 1e17, 1e100])
def test_a_second_derivative_through_a_users_rule_is_not_zeroed_by_an_overflow(run, size):
    double = mg.Op("double", lambda x: 2 * x, lambda g, out, x: 2 * g)
    x = np.arange(1.0, 5)
    assert_allclose(run(mg.hessian(lambda x: size * np.sum(double(x) ** 2)))(x), 8 * size * np.eye(4))
    assert_allclose(run(lambda x: mg.jvp(lambda x: size * double(x) ** 2, x, x)[1])(x), 8 * size * x**2)


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_a_hessian_in_large_units_needs_no_wide_pass(run, monkeypatch):
    def loss(p, unit):
        return np.sum((unit * p[0] * np.exp(-((np.arange(8.0) - p[1]) ** 2)) - unit) ** 2)

    monkeypatch.delattr("minigraph.stable.wide.Wide.of")
    p = np.array([2.0, 1.3])
    assert_allclose(run(mg.hessian(loss))(p, 1e12), 1e24 * mg.hessian(loss)(p, 1.0))


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_a_lower_scale_is_not_used_beside_a_huge_step(run):
    assert_allclose(
        run(mg.jacobian(lambda x: np.array([1e30, 1, 1]) * sech(x)))(np.full(3, 690.0))[1, 1], sech_slope(690)
    )


def test_a_rule_that_only_the_first_pass_can_trace_runs_eagerly():
    def smooth(v):
        return np.fft.irfft(np.fft.rfft(v) * [1, 0.5, 0], 4)

    op = mg.Op("smooth", smooth, lambda g, out, x: smooth(g))
    assert_allclose(mg.compile(mg.grad(lambda x, size: size * np.sum(op(x))))(np.arange(4.0), 1e23), 1e23)


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_nor_where_a_step_of_no_size_has_a_huge_slope(run):
    def f(x):
        return 1e20 * x**2 + x * 1e150 * 1e150 * 1e-150 * 1e-150 * 1e-135 * 1e-135

    assert_allclose([run(mg.grad(f))(0.0), *run(mg.jacobian(f))(np.zeros(3)).diagonal()], 1e-270)


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_the_short_side_of_a_hypotenuse_has_a_slope(run):
    slope = run(mg.grad(lambda x, other: 1e200 * np.hypot(x, other)))
    assert_allclose([slope(1e-250, 1e100), slope(3e-250, 4e-250)], [1e-150, 0.6e200])


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_a_term_that_is_too_small_for_a_float_beside_the_rest_of_its_sum_has_a_slope(run):
    def f(d, p, q, z):
        return np.log1p(d * sech(z) * (d * p) + q)

    assert_allclose(run(mg.grad(f, (0, 1, 2, 3)))(2.0, 1e-83, 2e166, 300.0)[1], 4 * sech(300) / 2e166)


@pytest.mark.parametrize("executor", [None, "numpy", "native"])
@pytest.mark.parametrize("beside", [0.0, 1e200])
@pytest.mark.parametrize(("slope", "after"), [(1e-200, 1e-200), (1e-300, 1e-50), (1e-160, 1e-160)])
def test_a_gradient_that_underflows_inside_a_users_rule_arrives(slope, after, beside, executor):
    shrink = mg.Op("shrink", lambda x: slope * x, lambda g, out, x: slope * g)

    def f(x, y):
        return after * shrink(1e300 * np.sin(x)) + beside * y

    run = (lambda g: mg.compile(g, executor)) if executor else (lambda g: g)
    size = 1e300 * slope * after
    assert_allclose([run(mg.grad(f, (0, 1)))(x, 1.0)[0] for x in (0.0, 1.0)], size * np.cos([0, 1]))
    assert_allclose(run(mg.jacobian(f))(np.ones(3), 1.0), size * np.cos(1) * np.eye(3))
    assert_allclose(run(mg.grad(mg.grad(f)))(1.0, 1.0), -size * np.sin(1))


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_a_rule_that_drops_or_refuses_some_gradients_still_does_beside_an_underflow(run):
    def refusing(g, out, x):
        assert np.all(abs(g) < 10)
        return g * np.exp(-x)

    x = np.array([1.0, 800.0])
    checked = mg.Op("checked", lambda x: x, refusing)
    sparse = mg.Op("sparse", lambda x: x, lambda g, out, x: np.where(abs(g) > 1, g, 0) * np.exp(-x))
    assert_allclose(run(mg.grad(lambda x: np.sum(checked(x))))(x), np.exp(-x))
    assert_array_equal(run(mg.grad(lambda x: np.sum(0.5 * sparse(x))))(x), 0)


@pytest.mark.parametrize("run", [lambda f: f, mg.compile])
def test_and_beside_a_result_that_has_nearly_underflowed(run):
    clipped = mg.Op("clipped", lambda x: x, lambda g, out, x: np.clip(g, -1, 1) * np.exp(-x))
    sparse = mg.Op("sparse", lambda x: x, lambda g, out, x: np.where(abs(g) > 1, g, 0) * np.exp(-x))
    assert_allclose(run(mg.grad(lambda x: clipped(1e300 * x)))(7.1e-298), 1e300 * np.exp(-710))
    assert run(mg.grad(lambda x: 0.5 * sparse(1e300 * x)))(7.1e-298) == 0


def test_a_rule_without_an_underflow_is_called_once():
    seen = []
    logged = mg.Op("logged", lambda x: x, lambda g, out, x: seen.append(g) or g)
    mg.grad(lambda x: np.sum(logged(x) * [0, 3]))(np.ones(2))
    assert_array_equal(seen, [[0, 3]])


def test_a_rule_that_is_called_again_gets_the_true_gradient_last():
    seen = []
    logged = mg.Op("logged", lambda x: x, lambda g, out, x: seen.append((g, g * g)) or 2 * g)
    mg.grad(lambda x: np.sum(logged(x) * [0, 1e-200, 3]))(np.ones(3))
    assert_array_equal(seen[-1], [[0, 1e-200, 3], [0, 0, 9]])
