"""`derivation.code()` reads as a student's NumPy, is stable where the graph is, and refuses what it cannot print."""

import inspect
import itertools

import numpy as np
import pytest
from numpy import linalg
from printed import assert_code_is_right, code_of, function_in
from scipy import special

import minigraph as mg

rng = np.random.default_rng(0)
A = np.array([[0.81, 0.12, 0.33], [0.24, 0.65, 0.46], [0.17, 0.38, 0.93]])


def cross_entropy(a, Y):
    return -np.mean(Y * np.log(a) + (1 - Y) * np.log(1 - a))


def test_logistic_regression_reads_as_a_student_writes_it(logistic):
    lines = [line.strip() for line in code_of(logistic()).splitlines()]
    expected = ["def value_and_grad(w1, w2, b, x1, x2, y):", "a = sigmoid(z)", "dz = a - y", "dw1 = dz * x1"]
    assert [line for line in lines if line in expected] == expected


def test_a_mean_holds_for_a_batch_of_any_size():
    def loss(w, b, X, Y):
        return -np.mean(np.log(mg.softmax((X @ w + b).named("Z")).named("P")[np.arange(len(X)), Y]))

    batches = [{"w": A, "b": A[0], "X": rng.normal(size=(m, 3)), "Y": rng.integers(0, 3, m)} for m in (3, 8, 1)]
    assert "dZ = (P - onehot(Y, Z.shape[1])) / m" in assert_code_is_right(loss, *batches)


def test_a_count_that_was_typed_refuses_another_batch():
    code = code_of(mg.sum((mg.Node(2.0, "w") * mg.constant(np.arange(5.0), "x")) ** 2) / 5)
    assert function_in(code)(2.0, np.ones(5))[1]["w"] == pytest.approx(4)
    with pytest.raises(AssertionError, match="lengths are built in"):
        function_in(code)(2.0, np.ones(6))


def picked(z, y):
    return np.mean(z[np.arange(len(y)), y])


def picks_by_count(z, y):
    m = z.shape[0]
    return np.mean(z[np.arange(m), y])


def picks_by_rows(z, y):
    rows = np.arange(len(y))
    size = 2.0
    return size * np.mean(z[rows, y]) + np.mean(np.tanh(z)[..., 1])


def discounts_by_rows(z, y):
    rows = np.arange(len(y))
    return np.mean(z[rows, y]) * np.sum(0.9**rows)


def repeats_by_count(z, y):
    for _ in range(len(y)):
        z = np.sin(z)
    return picked(z, y)


def shrinks_by_count(z, y):
    m = z.shape[0]
    return np.mean(z[np.arange(m), y]) + 0.3 / m * np.sum(z**2)


@pytest.mark.parametrize(
    "f",
    [
        lambda z, y: np.sum(z**2 / z.shape[0]),
        lambda z, y: np.sum(z**2 / 5),
        lambda z, y: np.sum(z**2) * np.log(len(z)),
        lambda z, y: np.sum(z[len(z) // 2 :]),
        lambda z, y: np.sum(z) if len(z) > 6 else np.mean(z),
        lambda z, y: np.sum(z) + np.sum(np.full_like(z, 0.3)),
        lambda z, y: picked(z, y) + 0.3 / len(y) * np.sum(z**2),
        lambda z, y: picked(z, y) + np.sum(z[len(y) // 2 :]),
        lambda z, y: picked(z, y) if len(y) < 7 else np.sum(z),
        lambda z, y: picked(z, y) + 1 / np.sqrt(y.size) * np.sum(z),
        lambda z, y: np.sum(z * np.isin(z, z[:, ::-1])),
        lambda z, y: np.sum(np.interp(z, np.cumsum(y + 1.0), 2.0 * y)),
        lambda z, y: np.sum(np.take(z, 3 * y, axis=0, mode="wrap")),
        lambda z, y: np.sum(np.take(z, 3 * y, axis=0, mode="clip")),
        lambda z, y: picked(z, y) + np.sum(0.9 ** np.arange(len(y))) * np.mean(z**2),
        lambda z, y: picked(z, y) + np.arange(z.shape[0]).mean() * np.mean(z**2),
        lambda z, y: np.sum(sum((b - a) ** 2 for a, b in itertools.pairwise(z[1:]))),
        lambda z, y: np.sum(sum(row**2 for row in np.diff(z, axis=0))),
        lambda z, y: np.sum(z) * np.sum(np.ones_like(z[::2, -1])),
        lambda z, y: np.sum(np.array_split(z, 2)[1]),
        lambda z, y: np.sum(z.T[..., 4]),
        lambda z, y: sum(np.sum(z) for _ in y),
        lambda z, y: sum(np.sum(z) for _ in z),
        shrinks_by_count,
        repeats_by_count,
        discounts_by_rows,
    ],
)
def test_a_length_that_python_made_a_number_of_refuses_another_batch(f):
    value_and_grad = function_in(code_of(mg.record(f)(np.ones((5, 3)), np.arange(5) % 3)))
    arguments = {"z": np.ones((8, 3)), "y": np.arange(8) % 3}
    with pytest.raises(AssertionError, match="lengths are built in"):
        value_and_grad(**{x: arguments[x] for x in inspect.signature(value_and_grad).parameters if x in arguments})


@pytest.mark.parametrize("pick", [picked, picks_by_count, picks_by_rows])
def test_picking_labels_holds_for_another_batch(pick):
    def f(z, y):
        return pick(z, y) + 0.01 * np.sum(z**4)

    value_and_grad = function_in(code_of(mg.record(f)(np.ones((5, 3)), np.arange(5) % 3)))
    z, y = rng.normal(size=(8, 3)), np.arange(8) % 3
    np.testing.assert_allclose(value_and_grad(z, y)[1]["z"], mg.grad(f)(z, y))


def test_the_data_that_built_the_graph_is_not_built_in():
    assert_code_is_right(lambda z, Y: (Y - mg.sigmoid(z)) ** 2, {"z": 0.3, "Y": 1.0}, {"z": 0.3, "Y": 0.0})
    points = [{"z": A[0], "Y": np.array(labels)} for labels in ([0.0, 1, 0], [2.0, 1, 0])]
    assert "# p - Y if" in assert_code_is_right(lambda z, Y: -mg.sum(Y * mg.log(mg.softmax(z).named("p"))), *points)


@pytest.mark.parametrize(
    "f",
    [
        lambda z, Y: cross_entropy(1 / (1 + np.exp(-z).named("e")).named("d"), Y),
        lambda z, Y: -np.sum(Y * np.log((np.exp(z) / np.sum(np.exp(z))).named("p"))),
        lambda z, Y: np.sum(np.log(mg.sigmoid(z) ** Y * (1 - mg.sigmoid(z)) ** (1 - Y))),
        lambda z, Y: np.sum(np.log(np.exp(-((Y - z) ** 2) / 2) / np.sqrt(2 * np.pi * (2 + np.sin(z))))),
        lambda z, Y: np.sum(np.log(mg.sigmoid(z[2]) * np.exp(-(z**2)) + np.cos(z[2]) * np.exp(-((z - Y) ** 2)))),
        lambda z, Y: cross_entropy(special.ndtr(z), Y),
    ],
)
def test_the_tails_are_as_stable_as_the_graphs(f):
    points = ([0.3, -0.2, 0.1], [800.0, -800, 0.5], [-40.0, 40, 0.5])
    assert_code_is_right(f, *({"z": np.array(z), "Y": np.array([0.0, 1, 1])} for z in points))


@pytest.mark.parametrize(
    "f",
    [
        lambda x, Y: np.sum(np.where(x > 0, np.sqrt(x).named("r") * x[0], 0)),
        lambda x, Y: np.sum(Y * np.log(abs(x))),
        lambda x, Y: np.sum(np.log(x).named("l")[:1]),
        lambda x, Y: np.sum(np.maximum(np.log(x**2), -5)),
        lambda x, Y: np.sum(special.xlogy(Y, x)),
        lambda x, Y: mg.norm(x[1:2]) - np.sum((x > 0) * x),
    ],
)
def test_what_goes_unused_brings_no_nan(f):
    points = [([1.0, 2, 3], [1.0, 1, 1]), ([2.0, 0, -1], [1.0, 0, 0])]
    assert_code_is_right(f, *({"x": np.array(x), "Y": np.array(Y)} for x, Y in points))


def test_a_number_may_sit_on_the_pole_of_a_branch_not_taken():
    assert_code_is_right(lambda x: mg.where(x == 0, 1.0, mg.sin(x) / x), {"x": 1.0}, {"x": 0.0})


@pytest.mark.parametrize(
    "f",
    [
        *(linalg.inv, linalg.det, linalg.pinv, linalg.eigvalsh, np.sort, np.cumprod, np.cov, np.tril, np.arcsin),
        *(special.gammaln, special.digamma, special.log_ndtr, special.erfinv, special.i1),
        lambda x: linalg.solve(x, x[0] ** 2),
        lambda x: linalg.slogdet(x).logabsdet,
        lambda x: linalg.det(x[[0, 0, 1]] + x * 0),
        lambda x: linalg.cholesky(x + np.eye(3)),
        lambda x: linalg.eigh(x)[0] * linalg.eigh(x)[1] ** 2,
        lambda x: linalg.svd(x[:2])[0] ** 2,
        lambda x: np.einsum("ij,kj,k->i", x, x, x[0]) + np.einsum("ijk,k->i", x[:, None] * x[0], x[1]),
        lambda x: np.std(x, axis=0, ddof=1) * np.prod(x, axis=1),
        mg.Op("inverse", linalg.inv, lambda g, out, x: -out.T @ g @ out.T),
        mg.Composite("swish", lambda x: x * mg.sigmoid(x)),
        mg.Elementwise("cube", lambda x: x * x * x, lambda out, x: 3 * x**2),
    ],
)
def test_ops_are_printed_from_their_declarations(f):
    assert_code_is_right(lambda x: np.sum(np.sin(f(x))), {"x": A}, {"x": A.T * 0.9 + 0.03})


def test_an_op_that_cannot_be_printed_is_refused_by_name():
    with pytest.raises(ValueError, match="op halve has no spelling"):
        code_of(mg.Op("halve", lambda x: float(x) / 2, lambda g, out, x: g / 2)(mg.Node(1.0)))
    with pytest.raises(ValueError, match="op twice has a rule that does not give a formula"):
        code_of(mg.Op("twice", lambda x: 2 * x, lambda g, out, x: np.float64(2 * float(g)))(mg.Node(1.0)))


def test_names_never_become_code(awkward_names):
    names = [*awkward_names, "np", "lambda", "sigmoid", "x", "dx", "m", "u1", "ϕ", "φ", "1", "a\nb", "None", "'''"]
    variables = [mg.Node([k, 0.5], name) for k, name in enumerate(names)]
    root = sum(mg.mean(mg.sigmoid(x)).named(name + "'") for x, name in zip(variables, names, strict=True))
    root.backward()
    value, gradients = function_in(code_of(root))(*(x.value for x in variables))
    assert value == pytest.approx(root.value)
    assert list(gradients) == names
    np.testing.assert_allclose(list(gradients.values()), [x.grad for x in variables], atol=1e-15)


def test_an_array_with_no_name_is_an_argument_with_a_default():
    f = function_in(code_of(mg.sum(A @ mg.Node(np.ones(3), "w"))))
    np.testing.assert_allclose(f(np.ones(3))[1]["w"], A.sum(0))
    np.testing.assert_allclose(f(np.ones(3), 2 * A)[1]["w"], 2 * A.sum(0))


def test_narrow_integers_do_not_wrap_around():
    X = np.array([200, 100], np.uint8)
    f = function_in(code_of(-mg.sum(mg.Node([1.0, 2.0], "w") * mg.constant(X, "X"))))
    np.testing.assert_allclose(f(np.ones(2), X)[1]["w"], [-200, -100])


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("k", [np.array([1, 100, 5000]), np.arange(1, 5000, 100), np.arange(300)])
@pytest.mark.parametrize(
    "formula",
    [
        "a * (k + 1) ** 6.0",
        "a * (k + 1) ** -6.0",
        "a * np.maximum(k, 2.0) ** 6",
        "a * 2.0 ** (k % 101)",
        "a * k * k * k * k * k * k",
        "(a * k) ** 6",
        "(a * k) ** 6 * (a * np.ones(5001))[k]",
    ],
)
def test_integer_data_does_not_wrap_around_under_a_power(formula, k, named):
    a = mg.Node(2.0, "a")
    root = np.sum(eval(formula, {"np": np, "a": a, "k": mg.constant(k, "k") if named else k}))
    root.backward()
    value, gradients = function_in(code_of(root))(2.0, *([k] if named else []))
    np.testing.assert_allclose([value, gradients["a"]], [root.value, a.grad])


@pytest.mark.parametrize(
    "integers",
    [
        "k[-1]",
        "k * (a > 0)",
        "k[np.argmax(a * k)]",
        "np.where(a > 0, k, 0)",
        "np.where(a > 0, k, 2.0)",
        "np.where(a > 0, 5000.0, 2.0)",
        "(a > 0) * 5000.0",
        "np.sum(a * np.ones(5000) > 0)",
    ],
)
def test_integers_that_the_code_computes_do_not_wrap_around(integers):
    f, k = eval(f"lambda a, k: np.sum((a * ({integers})) ** 6 + a * k)"), np.array([1, 100, 5000])
    _, gradients = function_in(code_of(mg.record(f)(2.0, k)))(2.0, k)
    np.testing.assert_allclose(gradients["a"], mg.grad(f)(2.0, k))


@pytest.mark.parametrize("f", [lambda a, k: np.polyval(a, k), lambda a, k: np.ldexp(a[0], k % 3) + (a[1] * k) ** 6])
def test_a_composite_takes_integers_as_numpy_does(f):
    a, k = np.ones(7), np.array([1, 100, 5000])
    root = mg.record(lambda a, k: np.sum(f(a, k)))(a, k)
    np.testing.assert_allclose(function_in(code_of(root))(a, k)[1]["a"], mg.grad(lambda a: np.sum(f(a, k)))(a))


def test_integer_labels_still_give_a_minus_y():
    def loss(z, y):
        a = 1 / (1 + np.exp(-z))
        return -np.sum(y * np.log(a) + (1 - y) * np.log(1 - a))

    assert "dz = a - y\n" in code_of(mg.record(loss)(np.ones(3), np.array([0, 1, 1])))


def test_floats_that_count_up_are_still_an_argument():
    f = function_in(code_of(mg.sum(mg.Node(2.0, "a") * np.arange(50.0))))
    assert f(2.0, np.ones(50))[1]["a"] == 50


def test_a_variable_may_be_given_as_integers():
    f = function_in(code_of(mg.sum(mg.Node([1.0, 2.0], "x") ** 7)))
    np.testing.assert_allclose(f(np.array([1, 5000]))[1]["x"], [7, 7 * 5000.0**6])


def test_a_graph_too_large_to_explain_in_full_is_printed_in_full():
    def chain(x):
        h = x
        for _ in range(80):
            h = mg.sin(h) * 0.9 + x
        return h

    assert_code_is_right(chain, {"x": 0.1}, {"x": -0.4})
