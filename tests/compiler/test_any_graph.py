"""Random NumPy programs on odd shapes and layouts, with unused NaNs: each executor gives what the eager engine does."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy_programs import defined, random_program

import minigraph as mg
from minigraph import tree

either_executor = pytest.mark.parametrize("executor", ["numpy", "native"])
LENGTHS = [1, 2, 3, 5, 8, 13, 17, 33, 70]
LAYOUTS = [
    np.asarray,
    np.asarray,
    np.asfortranarray,
    lambda x: np.flip(np.flip(x).copy()),
    lambda x: x.repeat(2, -1)[..., ::2],
]
LIBRARY = [
    *(
        "np.arctan({a})",
        "np.hypot({a}, {b} + 5)",
        "np.cosh(np.sin({a}))",
        "np.floor({a} + 0.1234) * {a}",
        "np.fmax({a}, {b} + 0.0123)",
    ),
    *(
        "np.roll({a}, 2, {k})",
        "np.flip({a}, {k})",
        "np.repeat({a}, 2, {k})",
        "np.tile({a}, 2)",
        "np.tril({a})",
        "np.diagonal({a})",
    ),
    *("np.pad({a}, 1)", "np.pad({a}, (2, 1), 'edge')", "np.take({a}, [0, 0, -1], {k})", "np.gradient({a}, axis={k})"),
    *(
        "np.lib.stride_tricks.sliding_window_view({a}, 2, {k})",
        "np.trapezoid({a}, axis={k})",
        "np.tanh({a}).cumprod({k})",
    ),
    *("np.einsum('...i,...i->...', {a}, {b}) / 4", "np.tensordot({a}, {b}, 1) / 4", "np.convolve({a}, {b}) / 4"),
    *("np.nansum(np.where({a} > 0.1234, {a}, np.nan), {k})", "np.linalg.inv({a}.T @ {a} + np.eye({a}.shape[-1]))"),
]


def assert_same(found, expected, tolerance=1e-9, about=""):
    for ours, theirs in zip(tree.leaves(found), tree.leaves(expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), about
        scale = max(1, np.abs(theirs * 1.0).max(initial=0))
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * scale, err_msg=about)


@pytest.mark.parametrize("first", [0, 1])
def test_random_programs(first):
    for seed in range(first, int(os.environ.get("PROGRAMS", 60)), 2):
        rng = np.random.default_rng(seed)
        shape = tuple(rng.choice(LENGTHS, rng.integers(1, 4))) if seed % 7 else (rng.integers(2000, 40_000), 3)
        x, y = (LAYOUTS[rng.integers(5)](rng.normal(size=s)) for s in (shape, shape[rng.integers(len(shape)) :]))
        source = random_program(rng, (x, y), 6, LIBRARY, largest=max(20_000, 2 * x.size))
        f = mg.value_and_grad(defined(source), (0, 1), has_aux=True)
        expected = f(x, y)
        for executor in ("numpy", "native"):
            assert_same(mg.compile(f, executor)(x, y), expected, about=f"{seed}, {executor}, {shape}\n{source}")


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_matrix_products_of_every_remainder(dtype):
    rng = np.random.default_rng(0)
    sizes = [(2, 2, 2), (7, 300, 13), (131, 5, 3), (250, 17, 41), (33, 600, 64), (520, 512, 510)]
    pairs = [[rng.normal(size=s).astype(dtype) for s in ((m, k), (k, n))] for m, k, n in sizes]
    pairs += [[a.T.copy().T, b.T.copy().T] for a, b in pairs[1:4]]
    pairs += [
        [rng.normal(size=s).astype(dtype) for s in shapes]
        for shapes in [((3, 1, 5, 4), (2, 4, 9)), ((6, 5, 4), (4, 7))]
    ]
    found = mg.compile(lambda pairs: [a @ b for a, b in pairs], "native")(pairs)
    assert_same(found, [a @ b for a, b in pairs], 1e-12 if dtype == "d" else 1e-5)


def network(weights, X):
    return np.mean(np.tanh(np.tanh(X @ weights[0]) @ weights[1]) ** 2)


def stencil(image):
    return np.sum(
        np.sin(image[1:-1, 1:-1] * 4 - image[2:, 1:-1] - image[:-2, 1:-1] - image[1:-1, 2:] - image[1:-1, :-2])
    )


def lookups(table, user, item):
    return np.sum(np.tanh(np.sum(table[user] * table[item], 1)) + table[:, 0][user])


def test_large_graphs_give_the_same_bits_on_any_number_of_threads(monkeypatch):
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=(64, 64)) / 8] * 2
    for cost, args in [
        (network, (weights, rng.normal(size=(1001, 64)))),
        (network, (weights, rng.normal(size=(20_001, 64)))),  # which goes a tile at a time
        (stencil, [rng.normal(size=(301, 403))]),
        (lookups, (rng.normal(size=(50, 18)), *rng.integers(-50, 50, (2, 30_001)))),
    ]:
        f, answers = mg.compile(mg.value_and_grad(cost), "native"), []
        for count in (1, 2, 5):
            for user in ("executors.tiles", "native.machine"):
                monkeypatch.setattr(f"minigraph.compiler.{user}.allowed_threads", lambda count=count: count)
            answers.append(mg.flatten(f(*args))[0])
        assert_array_equal(answers[1:], [answers[0]] * 2)
        assert_same(f(*args), mg.value_and_grad(cost)(*args))


def test_a_python_loop_runs_in_one_native_call_and_compiles_its_body_once():
    def decay(k, seen):
        u, error = 1.0, 0.0
        for t in range(len(seen)):
            u = u - 0.01 * k[0] * u * np.exp(-k[1] * u)
            error = error + (u - seen[t]) ** 2
        return error

    f, args = mg.compile(mg.value_and_grad(decay), "native"), (np.array([0.5, 0.1]), np.linspace(1, 0, 400))
    assert_same(f(*args), mg.value_and_grad(decay)(*args))
    machine = f._latest.runner.run.__self__.latest
    assert len(machine.runs) == 1
    assert len(machine.schedule.tasks) < 20


@either_executor
@pytest.mark.parametrize(
    "f",
    [
        lambda k: np.sum(k & 1),
        lambda k: (k[1:] - k[:-1], k // 7 % 5, -k * 3, abs(k), k.max(), ~k | 4, k.cumsum()),
        lambda k: (k.astype(np.uint8) - 200, k.astype(np.uint8) > -1, (k % 2 == 0).sum(), k / 2),
    ],
)
def test_integers_keep_their_meaning(executor, f):
    times = 1_700_000_000_000_000_000 + 101 * np.arange(40)
    for found, expected in zip(tree.leaves(mg.compile(f, executor)(times)), tree.leaves(f(times)), strict=True):
        assert_array_equal(found, expected, strict=True)


@either_executor
def test_nan_data_times_a_constant_zero_is_nan(executor):
    X = np.ones((5000, 2))
    X[7, 1] = np.nan
    for f in (lambda X: X @ np.array([1.0, 0]), lambda X: (np.eye(2) @ X.T)[0], lambda X: X * 0):
        assert np.isnan(mg.compile(lambda X, f=f: f(X).sum(), executor)(X))


@either_executor
def test_a_gradient_that_is_compared_is_found_with_masks(executor):
    slope = mg.elementwise_grad(lambda x: np.where(x > 0, np.sqrt(x), x))
    assert mg.compile(lambda x: slope(x) > 0, executor)(np.array([-1.0, 4])).all()


@either_executor
@pytest.mark.parametrize("index", [[0, 3], [-4, 0], [0.5, 1]])
def test_an_index_out_of_range_is_an_error(executor, index):
    with pytest.raises(IndexError):
        mg.compile(mg.grad(lambda x, k: np.sum(x[k] ** 2)), executor)(np.ones(3), np.array(index * 20))


@either_executor
def test_a_python_integer_meets_integers_as_in_numpy(executor):
    times, small = np.array([1_700_000_000_000_000_001], ">i8"), np.arange(5, dtype=np.uint8)
    f = mg.compile(lambda t, k, n: ((t + 2 * n) - t, k & 1, k % n, k * n, n**-1, len(k)), executor)
    expected = np.array([200]), small & 1, small % 100, small * 100, np.float64(0.01), 5
    for found, right in zip(f(times, small, 100), expected, strict=True):
        assert_array_equal(found, right, strict=True)


def test_a_call_out_between_passes_gets_its_own_view_of_an_argument():
    rng = np.random.default_rng(0)
    args = rng.normal(size=3), rng.normal(size=(3, 3)) + 3 * np.eye(3), rng.normal(size=(100, 3))
    f = mg.grad(lambda b, A, X: np.sum((X @ np.linalg.solve(A, b)) ** 2) + np.linalg.solve(A[::-1], X.sum(0) * b)[0])
    assert_same(mg.compile(f, "native")(*args), f(*args))


def test_a_long_chain_of_views():
    def f(x):
        x = x + 1
        for _ in range(300):
            x = x.T[1:]
        return x

    assert_same(mg.compile(f, "native")(x := np.arange(160_000.0).reshape(400, -1)), f(x))


def test_a_reshape_is_a_view_in_just_the_layouts_in_which_numpys_is():
    def f(X):
        h = X * 2
        flat = h.T.ravel()
        flat += 1
        return h.sum()

    for orders in "CF", "FC":
        compiled = mg.compile(f)
        for order in orders:
            assert compiled(np.ones((2, 3), order=order)) == f(np.ones((2, 3), order=order))


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_solves_and_determinants_that_share_factors(dtype):
    def cost(A, B):
        solved = np.linalg.solve(A, B[:, 0]) @ np.linalg.solve(A.T, B)
        return np.sum(solved**2) + np.linalg.slogdet(A)[1] + np.sum(np.linalg.inv(A.T) * A)

    rng, f = np.random.default_rng(0), mg.value_and_grad(cost, (0, 1))
    A, B = (rng.normal(size=(70, 70)) + 20 * np.eye(70)[::-1]).astype(dtype), rng.normal(size=(70, 2)).astype(dtype)
    assert_same((compiled := mg.compile(f, "native"))(A, B), f(A, B), 1e-12 if dtype == "d" else 1e-4)
    with pytest.raises(np.linalg.LinAlgError):
        compiled(A * 0, B)
